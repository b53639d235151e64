"""An asyncio echo server and its client. Each read takes a buffer of 256 KiB, so many are sampled.
"""
import asyncio
import socket


async def serve(connection):
    reader, writer = await asyncio.open_connection(sock=connection)
    while line := await reader.readline():
        writer.write(line)
        await writer.drain()
    writer.close()


async def main():
    theirs, ours = socket.socketpair()
    server = asyncio.create_task(serve(theirs))
    reader, writer = await asyncio.open_connection(sock=ours)
    for _ in range(5000):
        writer.write(b"hello\n")
        assert await reader.readline() == b"hello\n"
    writer.close()
    await server


asyncio.run(main())
