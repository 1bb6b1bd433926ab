"""torch.compile, and a Triton kernel of our own."""

from gpukit import needs
from gpukit.framework_runs import FrameworkChecks, Runs

pytestmark = [needs.package("torch"), needs.package("triton")]


class TestCompiled(FrameworkChecks):
    workloads = ("triton", "compiled")
    gpu_bound = ("triton",)

    @needs.gpu()
    def test_each_triton_launch_is_there(self, runs: Runs) -> None:
        names = [kernel.name for kernel in runs.kernels("triton")[1:-1]]
        assert names == ["relax"] * int(runs.result("triton")["steps"])

    @needs.gpu()
    def test_inductor_made_kernels(self, runs: Runs) -> None:
        assert any(kernel.name.startswith("triton_") for kernel in runs.kernels("compiled"))
