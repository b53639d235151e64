"""Tasks that take turns, each allocating blocks of its own size under its own labels."""
import asyncio
import ctypes
import sys

import heaptally

libc = ctypes.CDLL(None)


async def work(size):
    for _ in range(3):
        await asyncio.sleep(0)
        libc.malloc(size)


async def request(tenant, size):
    with heaptally.label(tenant=tenant):
        child = asyncio.ensure_future(work(size + 2))
        await plain_request(size)
    await work(size + 6)
    await child


async def plain_request(size):
    await work(size)
    with heaptally.label(step=1):
        await work(size + 4)


async def cancelled():
    with heaptally.label(tenant="gone"):
        await asyncio.sleep(1000)


async def with_asyncio():
    waiting = asyncio.ensure_future(heaptally.labelled(cancelled(), step="never"))
    await asyncio.gather(request("a", 70_001), request("b", 80_001), work(90_001))
    waiting.cancel()
    await asyncio.wait([waiting])
    assert waiting.cancelled()


def with_own_loop():
    tasks = [heaptally.labelled(plain_request(70_001), tenant="a"), work(90_001),
             heaptally.labelled(plain_request(80_001), tenant="b")]
    while tasks:
        task = tasks.pop(0)
        try:
            task.send(None)
            tasks.append(task)
        except StopIteration:
            pass


asyncio.run(with_asyncio()) if sys.argv[1] == "asyncio" else with_own_loop()
libc.malloc(90_001)
