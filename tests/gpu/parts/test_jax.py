"""JAX. PyTorch is in the process too, for its profiler and its CUDA events."""

from gpukit import needs
from gpukit.framework_runs import FrameworkChecks

pytestmark = [needs.package("torch"), needs.package("jax")]


class TestJax(FrameworkChecks):
    workloads = ("jax",)
    gpu_bound = ("jax",)
