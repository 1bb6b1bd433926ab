"""Threads, processes, signals and asyncio, with output that does not depend on their timing."""

import asyncio
import multiprocessing
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import nvtx


@nvtx.annotate("square")
def square(number):
    time.sleep(0.002)
    return number * number


async def converse():
    child = await asyncio.create_subprocess_exec("cat", stdin=-1, stdout=-1)
    answer, _ = await asyncio.gather(child.communicate(b"x" * 200_000), asyncio.sleep(0.01))
    return len(answer[0])


def interrupt(*_):
    raise TimeoutError


if __name__ == "__main__":
    with ThreadPoolExecutor(4) as threads:
        print(list(threads.map(square, range(8))))
    processes = multiprocessing.Pool(2)
    print(processes.map(square, range(8)))
    processes.close()
    processes.join()
    print(subprocess.run("echo out; exit 4", shell=True, capture_output=True))
    print(asyncio.run(converse()))
    signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.01)
        time.sleep(60)
    except TimeoutError:
        print("interrupted")
