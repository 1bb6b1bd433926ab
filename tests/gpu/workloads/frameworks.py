"""Runs workloads of PyTorch, Triton and JAX, and writes what it measured of each as JSON.

Without a GPU they run on the CPU, so that this code can be tested anywhere.
"""

import argparse
import contextlib
import json
import os
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch_support import DEVICE, HAS_GPU, nvtx_range, synchronize, torch_profiler

WARM_UP_STEPS = 3
STEPS = 10
LOADER_WORKERS = 2
# About 10 ms: the event behind a marker must be queued before the marker ends.
MARKER_CYCLES = 20_000_000
# torch.profiler drops kernels that its clock puts outside its window.
WINDOW_MARGIN_SECONDS = 0.05

# A step gives a tensor or an array of one element.
Step = Callable[[], Any]
WORKLOADS: dict[str, Callable[[], Step]] = {}


def workload(make_step: Callable[[], Step]) -> Callable[[], Step]:
    WORKLOADS[make_step.__name__] = make_step
    return make_step


def small_model() -> torch.nn.Module:
    layers = [torch.nn.Linear(256, 1024), torch.nn.GELU(), torch.nn.Linear(1024, 256)]
    return torch.nn.Sequential(*layers).to(DEVICE)


def trainer(model: Any) -> Callable[[torch.Tensor], torch.Tensor]:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

    def train(batch: torch.Tensor) -> torch.Tensor:
        optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(model(batch), batch)
        torch.autograd.backward(loss)
        optimizer.step()
        return loss.detach()

    return train


@workload
def eager() -> Step:
    train, batch = trainer(small_model()), torch.randn(2048, 256, device=DEVICE)
    return lambda: train(batch)


@workload
def compiled() -> Step:
    # Inductor would need a C++ compiler for the CPU.
    train = trainer(torch.compile(small_model(), backend="inductor" if HAS_GPU else "aot_eager"))
    batch = torch.randn(2048, 256, device=DEVICE)
    return lambda: train(batch)


@workload
def graphs() -> Step:
    step = eager()
    if not HAS_GPU:
        return step
    cuda: Any = torch.cuda
    # A capture needs its warm-up on a stream other than the default one.
    synchronize()
    with cuda.stream(cuda.Stream()):
        for _ in range(WARM_UP_STEPS):
            step()
    synchronize()
    graph = cuda.CUDAGraph()
    with cuda.graph(graph), cuda.nvtx.range("captured step"):
        loss = step()

    # The default argument keeps alive the model and the batch that the graph points to.
    def replay(_captured: Step = step) -> Any:
        graph.replay()
        return loss

    return replay


def load(indices: list[int]) -> torch.Tensor:
    with nvtx_range("load"):
        return torch.randn(2048, 256, generator=torch.Generator().manual_seed(indices[0]))


@workload
def loader() -> Step:
    # The workers are forked after CUDA has started, as in most training scripts.
    train = trainer(small_model())
    indices: Any = range(WARM_UP_STEPS + STEPS)
    batches = iter(
        torch.utils.data.DataLoader(
            indices, collate_fn=load, num_workers=LOADER_WORKERS, pin_memory=HAS_GPU
        )
    )
    return lambda: train(next(batches).to(DEVICE, non_blocking=True))


@workload
def triton() -> Step:
    if not HAS_GPU:
        os.environ["TRITON_INTERPRET"] = "1"
    from triton_kernel import relax

    data = torch.zeros(1 << 24 if HAS_GPU else 1024, device=DEVICE)

    def step() -> Any:
        relax[(len(data) // 1024,)](data, ROUNDS=4000 if HAS_GPU else 10, BLOCK=1024)
        return data[0]

    return step


@workload
def jax() -> Step:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    # Autotuning could pick other kernels in each run.
    os.environ["XLA_FLAGS"] = "--xla_gpu_autotune_level=0"
    import jax
    import jax.numpy as jnp

    assert (jax.default_backend() == "gpu") == HAS_GPU, f"JAX runs on {jax.default_backend()}"
    size = 8192 if HAS_GPU else 64
    matrix = jnp.full((size, size), 1 / size, jnp.float32)
    compute = jax.jit(lambda x: jnp.tanh(jnp.tanh(x @ x) @ x).sum())
    return lambda: compute(matrix).block_until_ready()


def marker() -> Any:
    """An event that fires when a kernel ends, so that the trace shows the same moment."""
    cuda: Any = torch.cuda
    event = cuda.Event(enable_timing=True)
    cuda._sleep(MARKER_CYCLES)
    event.record()
    event.synchronize()
    return event


@contextlib.contextmanager
def saved_torch_profile(path: Path) -> Iterator[None]:
    with torch_profiler() as profiler:
        time.sleep(WINDOW_MARGIN_SECONDS)
        yield
        time.sleep(WINDOW_MARGIN_SECONDS)
    profiler.export_chrome_trace(str(path))


def measure(name: str, profiling: contextlib.AbstractContextManager[None]) -> dict[str, float]:
    torch.manual_seed(1)
    step = WORKLOADS[name]()
    for _ in range(WARM_UP_STEPS):
        step()
    if HAS_GPU:
        marker()
    with profiling, nvtx_range(f"measured {name}"):
        start = marker() if HAS_GPU else None
        for _ in range(STEPS):
            value = step()
        events_ms = start.elapsed_time(marker()) if start is not None else 0
    steps = {"steps": STEPS, "all_steps": WARM_UP_STEPS + STEPS}
    return {"value": float(value), "events_ns": 1e6 * events_ms, **steps}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=list(WORKLOADS))
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--torch-profiler", action="store_true")
    arguments = parser.parse_args()
    arguments.output.mkdir()
    if arguments.torch_profiler:
        # CUPTI must have started before a graph is built.
        with torch_profiler():
            torch.ones(1, device=DEVICE)
    for name in arguments.names:
        profiling: contextlib.AbstractContextManager[None] = contextlib.nullcontext()
        if arguments.torch_profiler:
            profiling = saved_torch_profile(arguments.output / f"{name}.trace.json")
        try:
            result: dict[str, Any] = measure(name, profiling)
        except Exception:
            result = {"error": traceback.format_exc()}
        (arguments.output / f"{name}.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main()
