"""Launches the same number of kernels before, during and after a session of torch.profiler."""

import time

import torch
from torch_support import DEVICE, synchronize, torch_profiler

LAUNCHES = 100


def launch_some(data: torch.Tensor) -> None:
    for _ in range(LAUNCHES):
        data.sin_()
    synchronize()
    # gpuprof then holds no buffer, which is when a takeover is hardest to see.
    time.sleep(0.3)


def main() -> None:
    data = torch.ones(1024).to(DEVICE)
    launch_some(data)
    with torch_profiler() as profiler:
        launch_some(data)
    launch_some(data)
    seen = sum(event.device_type.name == "CUDA" for event in profiler.events())
    print(f"launched={3 * LAUNCHES}\ntorch_profiler_saw={seen}")


if __name__ == "__main__":
    main()
