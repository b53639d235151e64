"""Works on threads and in pools of forked and spawned processes. Each worker holds 16 MiB."""
import concurrent.futures
import hashlib
import json
import multiprocessing
import os
import sys

held = []


def digest(seed):
    records = [{"id": seed * number, "name": str(number) * 20} for number in range(3000)]
    return hashlib.sha256(json.dumps(records).encode()).hexdigest()


def work(seed, results, may_end):
    held.append(bytearray(16 << 20))
    with concurrent.futures.ThreadPoolExecutor(2) as threads:
        results.put((os.getpid(), list(threads.map(digest, [seed, seed + 1]))))
    may_end.wait()


def main():
    context = multiprocessing.get_context(sys.argv[1])
    results, may_end = context.Queue(), context.Event()
    workers = [context.Process(target=work, args=(seed, results, may_end)) for seed in (10, 20)]
    for worker in workers:
        worker.start()
    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        digests = list(threads.map(digest, range(4)))
    by_pid = dict(results.get() for _ in workers)
    print(*by_pid, flush=True)
    sys.stdin.readline()
    may_end.set()
    for worker in workers:
        worker.join()
        print(worker.exitcode, by_pid[worker.pid])
    print(digests)


if __name__ == "__main__":
    main()
