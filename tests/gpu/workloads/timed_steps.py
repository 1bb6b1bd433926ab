"""A worker for gpukit/turns.py. It prints the nanoseconds of one launch or one training step.

With --torch-profiler, starting and stopping the profiler are left out of the time.
"""

import contextlib
import sys
import time
from collections.abc import Callable

import torch
from torch_support import DEVICE, HAS_GPU, nvtx_range, synchronize, torch_profiler

Step = Callable[[], object]


def launch() -> Step:
    data = torch.zeros(1, device=DEVICE)
    return lambda: data.add_(1)


def transformer(width: int, layers: int, batch: int, tokens: int) -> Step:
    kind = torch.bfloat16 if HAS_GPU else torch.float32
    with DEVICE:
        model = torch.nn.Sequential(
            *(
                torch.nn.TransformerEncoderLayer(
                    width, width // 64, 4 * width, dropout=0, batch_first=True, dtype=kind
                )
                for _ in range(layers)
            )
        )
        inputs, wanted = torch.randn(2, batch, tokens, width, dtype=kind)
    # A rate this low keeps the numbers, and so the power drawn, the same in every round.
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-6)

    def step() -> None:
        optimizer.zero_grad()
        torch.autograd.backward(torch.nn.functional.mse_loss(model(inputs), wanted))
        optimizer.step()

    return step


def time_steps(name: str, step: Step, count: int) -> float:
    # The GPU and the caches were another process's a moment ago.
    for _ in range(max(2, count // 4)):
        step()
    synchronize()
    with nvtx_range(name):
        began = time.perf_counter_ns()
        for _ in range(count):
            step()
        synchronize()
        return (time.perf_counter_ns() - began) / count


def main() -> None:
    torch.manual_seed(1)
    large = (2048, 4, 8, 1024) if HAS_GPU else (64, 1, 2, 16)
    with_profiler = "--torch-profiler" in sys.argv
    # A round must span gpuprof's flushes and GPU samples, which come every 100 ms. torch.profiler
    # has no such period, and takes long to stop after many events.
    scale = 1 if with_profiler else 5
    benchmarks = {
        "launch": (launch(), 4000 * scale),
        "launch-bound": (transformer(64, 4, 2, 16), 8 * scale),
        "gpu-bound": (transformer(*large), 10),
    }
    for step, _ in benchmarks.values():
        step()
    synchronize()
    print("ready", flush=True)
    for name in map(str.strip, sys.stdin):
        with torch_profiler() if with_profiler else contextlib.nullcontext():
            result = time_steps(name, *benchmarks[name])
        print(result, flush=True)


if __name__ == "__main__":
    main()
