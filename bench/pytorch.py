"""The time that --pytorch adds to a training step, beside torch.profiler and nsys."""

import os
import random
import select
import statistics
import subprocess
import time
from pathlib import Path

from measure import GPUPROF, ROOT, Command, show

PYTHON = ROOT / ".cache/pytorch/bin/python"
STEPS = 8
SECONDS = 75


class Trainer:
    """A process that stays alive between its turns, since importing PyTorch takes seconds."""

    def __init__(self, name: str, profiler: Command, *words: str) -> None:
        pipes = [f"{name}.requests", f"{name}.replies"]
        for pipe in pipes:
            os.mkfifo(pipe)
        # Open for both, so that opening does not wait for a program that has failed.
        self.requests, self.replies = (os.open(pipe, os.O_RDWR) for pipe in pipes)
        self.log = Path(f"{name}.log")
        command = [*profiler, PYTHON, Path(__file__).with_name("pytorch_step.py"), *pipes, *words]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log)

    def step_seconds(self) -> float:
        os.write(self.requests, f"{STEPS}\n".encode())
        while not select.select([self.replies], [], [], 1)[0]:
            if self.process.poll() is not None:
                raise SystemExit(f"a trainer failed:\n{self.log.read_text()[-2000:]}")
        return float(os.read(self.replies, 100))

    def stop(self) -> None:
        os.close(self.requests)
        os.close(self.replies)
        self.process.wait()


def pytorch(nsys: str | None) -> None:
    if not PYTHON.exists():
        return show("Time added to a PyTorch step", "needs scripts/test --full")

    def profiled(name: str, tool: str | Path, *flags: str) -> Trainer:
        return Trainer(name, [tool, "profile", "-f", "true", "-o", name, *flags])

    trainers = {
        "alone": Trainer("alone", []),
        "again": Trainer("again", []),
        "sampled": profiled("sampled", GPUPROF, "--pytorch", "--python-sampling=true"),
        "operators": profiled("operators", GPUPROF, "--pytorch=operators"),
        "torch.profiler": Trainer("torch", [], "profiled"),
    }
    if nsys:
        flags = ["--pytorch=functions-trace", "--python-sampling=true"]
        trainers["nsys"] = profiled("nsys", nsys, *flags)
    for trainer in trainers.values():
        trainer.step_seconds()
    # A machine's speed drifts by more than is measured here, so turns are short.
    rounds = []
    deadline = time.monotonic() + SECONDS
    while time.monotonic() < deadline:
        order = random.sample(list(trainers), len(trainers))
        rounds.append({name: trainers[name].step_seconds() for name in order})
    for trainer in trainers.values():
        trainer.stop()

    step = statistics.median(times["alone"] for times in rounds)
    added = {
        name: statistics.median(times[name] / times["alone"] - 1 for times in rounds)
        for name in trainers
    }

    def text(name: str) -> str:
        return f"{added[name] * step * 1e6:+.0f} us, {added[name]:+.1%}"

    show(f"A PyTorch step of {step * 1e3:.1f} ms: a second process with no profiler", text("again"))
    for ours, flags_text, peers in (
        ("sampled", "--pytorch --python-sampling", ["torch.profiler", "nsys"]),
        ("operators", "--pytorch=operators", ["torch.profiler"]),
    ):
        for peer in filter(added.__contains__, peers):
            ratio = added[peer] / added[ours] if added[ours] > 0 else None
            show(f"Added to it: `{flags_text}`, beside {peer}", text(ours), text(peer), ratio)
