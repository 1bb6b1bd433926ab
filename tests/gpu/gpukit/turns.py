"""Times the same work in several living processes, one at a time, so that drift hits all alike.

A worker prints "ready". Then it reads a benchmark's name from each line, and prints nanoseconds.
"""

import signal
import subprocess
import time
from collections.abc import Mapping, Sequence

# gpuprof collects CUPTI's buffers every 100 ms, and must have written them before it is stopped.
SETTLE_SECONDS = 0.2

Rounds = dict[str, list[float]]


class Worker:
    def __init__(self, command: Sequence[object], is_gpuprof: bool = False) -> None:
        self.is_gpuprof = is_gpuprof
        self.process = subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def read(self) -> str:
        assert self.process.stdout
        line: str = self.process.stdout.readline()
        assert line, f"{self.process.args!r} ended; see pytest.log"
        return line.strip()

    def pause(self) -> None:
        """gpuprof's polling of NVML must not slow the others, which would hide its cost."""
        if self.is_gpuprof:
            time.sleep(SETTLE_SECONDS)
            self.process.send_signal(signal.SIGSTOP)

    def time(self, benchmark: str) -> float:
        assert self.process.stdin
        self.process.send_signal(signal.SIGCONT)
        print(benchmark, file=self.process.stdin, flush=True)
        result = float(self.read())
        self.pause()
        return result

    def finish(self) -> None:
        self.process.send_signal(signal.SIGCONT)
        self.process.communicate()
        assert self.process.returncode == 0, f"{self.process.args!r} failed; see pytest.log"


def take_turns(
    workers: Mapping[str, Worker], benchmarks: Sequence[str], rounds: int
) -> dict[str, Rounds]:
    """By benchmark and worker. The order rotates, and one more round at the start is dropped."""
    for worker in workers.values():
        assert worker.read() == "ready"
        worker.pause()
    names = list(workers)
    times: dict[str, Rounds] = {benchmark: {name: [] for name in names} for benchmark in benchmarks}
    for benchmark in benchmarks:
        for number in range(rounds + 1):
            first = number % len(names)
            for name in names[first:] + names[:first]:
                result = workers[name].time(benchmark)
                if number > 0:
                    times[benchmark][name].append(result)
    for worker in workers.values():
        worker.finish()
    return times
