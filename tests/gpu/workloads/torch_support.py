"""What the PyTorch workloads share."""

import contextlib
import os
from typing import Any

import torch

HAS_GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda" if HAS_GPU else "cpu")


def synchronize() -> None:
    if HAS_GPU:
        torch.cuda.synchronize()


def nvtx_range(name: str) -> Any:
    """A PyTorch that was built for the CPU has no NVTX."""
    return torch.cuda.nvtx.range(name) if torch.version.cuda else contextlib.nullcontext()


def torch_profiler() -> Any:
    """With its default activities, which are the CPU's and the GPU's."""
    # Restarting CUPTI between sessions has crashed programs that have graphs.
    os.environ["TEARDOWN_CUPTI"] = "0"
    return torch.profiler.profile()
