"""Makes up runs whose elapsed times are known, and compares them. Times are in microseconds."""

import contextlib
import json
from pathlib import Path

from harness import gpuprof
from pytorch_trace import PytorchTrace

LAUNCH = 2


class Run(PytorchTrace):
    """Each thing follows the one before. GPU work starts LAUNCH after its call does."""

    def __init__(self, rank=None):
        super().__init__(pid=50 + (rank or 0), device=rank or 0)
        self.now = 0
        self.rank = rank

    def kernel(self, name, duration, beside=None, blocks=1):
        """`beside` is (name, duration) of a kernel on another stream that starts 1 us later."""
        self.call("cudaLaunchKernel", self.now, 1)
        self.on_gpu(
            "kernel", name, self.now + LAUNCH, duration, grid=[blocks, 1, 1], block=[32, 1, 1]
        )
        if beside:
            self.call("cudaLaunchKernel", self.now + 1, 1)
            self.on_gpu("kernel", beside[0], self.now + LAUNCH + 1, beside[1], stream=8)
        self.now += LAUNCH + duration

    def copy(self, duration, size=4000, is_hidden=False):
        """A hidden one runs beside what comes next."""
        self.call("cudaMemcpyAsync", self.now, 0.5)
        start = self.now + LAUNCH + is_hidden
        self.on_gpu("gpu_memcpy", "Memcpy HtoD (Pinned -> Device)", start, duration, 9, bytes=size)
        self.now += 0 if is_hidden else LAUNCH + duration

    def host(self, name, duration):
        with self.range(name):
            self.now += duration

    @contextlib.contextmanager
    def range(self, name):
        start = self.now
        yield
        if name:
            self.add("user_annotation", name, start, self.now - start)

    def loop(self, count, name="step"):
        for step in range(count):
            with self.range(name and f"{name} {step}"):
                yield step

    def save(self, path):
        document = json.loads(self.text())
        if self.rank is not None:
            document["distributedInfo"] = {"rank": self.rank}
        Path(path).parent.mkdir(exist_ok=True, parents=True)
        Path(path).write_text(json.dumps(document))
        return path


def training(path, steps=10, load=500, copy=100, gemm=1000, size=4000, name="step", rank=None):
    """A step takes load + copy + gemm + 400 + 3 * LAUNCH. A time may be a function of the step."""
    run = Run(rank)
    for step in run.loop(steps, name):
        run.host(name and "load", load(step) if callable(load) else load)
        run.copy(copy, size)
        run.kernel("sgemm_tn", gemm)
        run.kernel("stencil", 400)
    return run.save(path)


def diff(*words, status=0):
    return json.loads(gpuprof("diff", "-f", "json", *words, status=status).stdout)


def explain(base, new, *flags):
    """Gives the elapsed time and the causes, once they add up and mirror."""
    there, back = diff(*flags, base, new), diff(*flags, new, base)
    elapsed = there["elapsed"]
    causes = [(cause["name"], cause["change_ns"]) for cause in there["causes"]]
    assert sum(change for _, change in causes) == elapsed["new_ns"] - elapsed["base_ns"]
    for cause in there["causes"]:
        assert sum(part["change_ns"] for part in cause["parts"]) == cause["change_ns"]
    assert [(cause["name"], -cause["change_ns"]) for cause in back["causes"]] == causes
    opposite = {"slower": "faster", "faster": "slower", "same": "same"}[elapsed["verdict"]]
    mirrored = [back["elapsed"][key] for key in ("basis", "new_ns", "base_ns", "verdict")]
    assert mirrored == [elapsed["basis"], elapsed["base_ns"], elapsed["new_ns"], opposite]
    return elapsed, causes


def gate(base, new, *flags, limit="5%", status=0):
    words = ["-r", "summary", "--baseline", base, "--fail-above", limit, *flags, new]
    return gpuprof("stats", *words, status=status).stderr
