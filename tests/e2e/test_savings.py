"""Each rule on a program with its fault and on the same program without it, both simulated."""

import json

import pytest
from harness import error_of, gpuprof, report
from ncu_reports import SECTORS, measured, raw_page, save
from simulated_cuda import PAGEABLE, PINNED, Program, analyze, run

MB = 1_000_000
ADD = "void at::native::vectorized_elementwise_kernel<4, at::native::{}<float>>(int)"


def precision(gpu, fixed):
    for _ in gpu.steps(10):
        gpu.kernel(
            *(
                ("ampere_bf16_s16816gemm_bf16_128x128", 1000)
                if fixed
                else ("ampere_sgemm_128x64_nn", 8000)
            )
        )
        gpu.kernel("stencil", 500)


def unfused(gpu, fixed):
    for _ in gpu.steps(10):
        gpu.kernel("ampere_fp16_s16816gemm_fp16_128x128", 500)
        for name in ["fused_epilogue"] if fixed else ["scale", "add_bias", "relu", "add_residual"]:
            gpu.kernel(name, 600 if fixed else 400)


def small_grid(gpu, fixed):
    for _ in gpu.steps(10):
        gpu.kernel("solve", 300 if fixed else 20_000, blocks=5000 if fixed else 2)


def low_occupancy(gpu, fixed):
    for _ in gpu.steps(10):
        gpu.kernel("smooth", 1000 if fixed else 3000, threads=64, shared=2048 if fixed else 40_000)


def serial_kernels(gpu, fixed):
    for _ in gpu.steps(10):
        for patch in range(4):
            gpu.kernel("patch", 500, 13 + patch if fixed else 13, blocks=27, threads=512)
        gpu.sync()


def default_stream(gpu, fixed):
    gpu.blocking = {13, 14, 15}
    for _ in gpu.steps(10):
        for stream in (13, 14, 15):
            gpu.kernel("simulate", 1000, stream, blocks=27, threads=512)
            gpu.kernel("sense", 10, stream if fixed else 7, blocks=1)


def readbacks(gpu, fixed):
    for _ in range(200):
        gpu.kernel("advance", 5)
        if not fixed:
            gpu.host(8)
            gpu.copy("down", 4, memory=PAGEABLE)


def waits(gpu, fixed):
    for _ in gpu.steps(10):
        gpu.kernel("advance", 1000)
        if not fixed:
            gpu.sync()
        gpu.host(600)


def round_trips(gpu, fixed):
    for _ in gpu.steps(10):
        if not fixed:
            gpu.copy("up", 100 * MB, blocks=True)
        gpu.kernel("advance", 500)
        if not fixed:
            gpu.copy("down", 100 * MB, blocks=True)


def new_input(gpu, fixed):
    for step in gpu.steps(20):
        stream = 13 + step % 2 if fixed else 13
        gpu.copy("up", 20 * MB, stream)
        gpu.kernel("advance", 1000, stream)


def one_pass(gpu, fixed):
    chunks = 8 if fixed else 1
    for chunk in range(chunks):
        gpu.copy("up", 100 * MB / chunks, 13 + chunk)
        gpu.kernel("advance", 4000 / chunks, 13 + chunk)
        gpu.copy("down", 100 * MB / chunks, 13 + chunk)


def pageable(gpu, fixed):
    for _ in gpu.steps(10):
        gpu.copy("up", 100 * MB, memory=PINNED if fixed else PAGEABLE)
        gpu.kernel("advance", 200)


def copies_around_a_loop(gpu, fixed):
    gpu.copy("up", 500 * MB, memory=PINNED if fixed else PAGEABLE)
    for _ in gpu.steps(10):
        gpu.kernel("advance", 500)
    gpu.copy("down", 500 * MB, memory=PINNED if fixed else PAGEABLE)


def peer_copies(gpu, fixed):
    for _ in gpu.steps(20):
        gpu.kernel("stencil", 1000, 13)
        gpu.copy("peer", 15 * MB, 14 if fixed else 13)
        gpu.sync()


def messages(gpu, fixed):
    for _ in gpu.steps(20):
        gpu.kernel("stencil", 1000)
        if not fixed:
            gpu.sync()
        gpu.mpi("MPI_Sendrecv", 8 * MB, 700)
        gpu.sync()


def staged_messages(gpu, fixed):
    for _ in gpu.steps(20):
        gpu.kernel("stencil", 1000)
        gpu.sync() if fixed else gpu.copy("down", 8 * MB, memory=PAGEABLE)
        gpu.mpi("MPI_Sendrecv", 8 * MB, 100)
        if not fixed:
            gpu.copy("up", 8 * MB, memory=PAGEABLE)


def blocked_for_input(gpu, fixed):
    """The wait is shorter than the kernel, and follows a synchronisation."""
    for _ in gpu.steps(20):
        gpu.host(20 if fixed else 900, "anything", "poll")
        gpu.copy("up", 512)
        gpu.kernel("advance", 1000)
        gpu.sync()


def allocations(gpu, fixed):
    for _ in gpu.steps(10):
        if not fixed:
            gpu.call("cudaMalloc", 800)
        gpu.kernel("advance", 1000)
        gpu.sync()


CASES = [
    (precision, "precision", "fp32"),
    (unfused, "unfused-kernels", "chain"),
    (small_grid, "small-grid", None),
    (low_occupancy, "low-occupancy", "shared memory"),
    (serial_kernels, "serial-kernels", None),
    (default_stream, "default-stream", None),
    (readbacks, "sync-stall", "readbacks"),
    (waits, "sync-stall", "waits"),
    (round_trips, "copy-serialized", "repeated"),
    (new_input, "copy-serialized", "not-overlapped"),
    (one_pass, "copy-serialized", "not-overlapped"),
    (pageable, "pageable-copy", None),
    (copies_around_a_loop, "pageable-copy", None),
    (peer_copies, "exposed-communication", "peer-copies"),
    (messages, "exposed-communication", "mpi"),
    (staged_messages, "p2p-staged", "mpi"),
    (blocked_for_input, "cpu-bound", "input"),
    (allocations, "allocation-stall", None),
]


def found(result):
    return {finding["id"]: finding for finding in result["findings"]}


@pytest.mark.parametrize(("write", "name", "form"), CASES, ids=[case[0].__name__ for case in CASES])
def test_the_fault_leads_with_its_saving_and_goes_with_its_fix(write, name, form):
    before, after = run(write, False), run(write, True)
    result = analyze(before)
    first = result["findings"][0]
    assert (first["id"], first["form"]) == (name, form)
    assert name in result["verdict"]
    # The first and the last step may be unlike the others.
    real, slack = before.elapsed() - after.elapsed(), before.elapsed() / 50
    assert first["saving_low_ns"] - slack <= real <= first["saving_high_ns"] + slack
    assert first["saving_high_ns"] <= result["elapsed_ns"]
    left = found(analyze(after)).get(name, {"saving_ns": 0})
    assert left["saving_ns"] <= first["saving_ns"] / 10


def loop_of(*kernels, gpu="A100", **shape):
    program = Program(gpu)
    for _ in program.steps(10):
        for name in kernels:
            program.kernel(name, 1000, **shape)
    return analyze(program)


@pytest.mark.parametrize(
    ("kernel", "gpu", "form"),
    [
        ("cutlass_80_tensorop_s1688gemm_128x128_16x5_tn_align4", "A100", "tf32"),
        ("ampere_dgemm_128x64_nn", "A40", "fp64"),
        ("ampere_dgemm_128x64_nn", "A100", None),
        ("maxwell_sgemm_128x64_nn", "GTX", None),
        ("sgemm_naive(float*, float*)", "A100", None),
    ],
)
def test_precision_depends_on_the_gpu_and_on_whose_kernel_it_is(kernel, gpu, form):
    assert found(loop_of(kernel, gpu=gpu)).get("precision", {}).get("form") == form


GEMM = "ampere_fp16_s16816gemm_fp16_128x128"


@pytest.mark.parametrize(
    ("kernels", "form", "advice"),
    [
        ([GEMM, "at::native::cunn_SoftMaxForward", GEMM], "attention", "scaled_dot_product"),
        (["cudnn::nchwToNhwcKernel", GEMM, ADD.format("Relu")], "layout", "channels_last"),
        (
            [GEMM, *(f"at::native::multi_tensor_apply_kernel<{n}>" for n in "ABC")],
            "optimizer",
            "fused=True",
        ),
        ([GEMM, *(ADD.format(name) for name in "ABC")], "chain", "torch.compile fuses"),
        (
            ["triton_poi_fused_add_0", GEMM, *(ADD.format(name) for name in "ABC")],
            "chain",
            "graph breaks",
        ),
    ],
)
def test_the_forms_of_unfused_kernels(kernels, form, advice):
    finding = found(loop_of(*kernels))["unfused-kernels"]
    assert finding["form"] == form and advice in finding["advice"]


@pytest.mark.parametrize(
    "kernels",
    [
        ["scale"] * 4,
        ["scale", "relu"],
        ["hadamard_x", "hadamard_y", "hadamard_z"],
        ["scale", GEMM, "relu", GEMM, "add"],
    ],
)
def test_what_is_no_chain(kernels):
    assert "unfused-kernels" not in found(loop_of(*kernels))


# An A100's SM holds 64 warps, 32 blocks and 65,536 registers.
@pytest.mark.parametrize(
    ("shape", "form", "cure"),
    [
        ({"threads": 32}, "block size", "blocks of 128 threads"),
        ({"registers": 128}, "registers", "at most 64 registers"),
    ],
)
def test_low_occupancy_names_its_limit_and_the_cure(shape, form, cure):
    finding = found(loop_of("smooth", **shape))["low-occupancy"]
    assert finding["form"] == form and cure in finding["advice"]


def test_a_library_runs_at_low_occupancy_on_purpose():
    result = loop_of(GEMM, registers=240)
    assert not result["findings"] and "Nothing holds it back" in result["verdict"]


def test_one_long_thread_is_a_small_grid():
    gpu = Program()
    gpu.kernel("add", 500, stream=13, blocks=1, threads=1)
    gpu.kernel("add", 26e6, blocks=1, threads=1)
    (finding,) = analyze(gpu)["findings"]
    assert finding["id"] == "small-grid" and finding["saving_percent"] > 99


def test_a_kernel_of_unknown_worth_is_handed_to_the_counters():
    result = loop_of("mystery")
    (finding,) = result["findings"]
    assert (finding["id"], finding["saving_low_ns"]) == ("slow-kernel", 0)
    assert "gpuprof counters" in result["verdict"] and "about" not in result["verdict"]


@pytest.mark.parametrize(
    ("counters", "form"),
    [
        ({"compute": 70, "memory": 20}, "compute"),
        ({"compute": 20, "memory": 65}, "bandwidth"),
        ({"compute": 10, "memory": 15}, "latency"),
        (
            {"memory": 85, "dram": 20, "more": {SECTORS: 8000, SECTORS + "_ideal": 1000}},
            "uncoalesced access",
        ),
        ({"memory": 92}, None),
    ],
)
def test_counters_say_what_limits_a_slow_kernel(counters, form):
    gpu = Program()
    for _ in gpu.steps(10):
        gpu.kernel("blur(float *)", 1000, blocks=4320, registers=64)
    path = save(raw_page(measured("blur(float *)", **counters)))
    result = json.loads(gpuprof("analyze", "-f", "json", "--counters", path, gpu.save()).stdout)
    assert [each["form"] for each in result["findings"]] == [form] * bool(form)
    assert ("Nothing holds it back" in result["verdict"]) == (form is None)
    assert result["hot_kernels"][0]["limit"] == (form or "bandwidth")


def test_many_kernels_of_unknown_worth_are_not_called_fast():
    result = loop_of(*"abcdefgh")
    assert not result["findings"] and "Nothing holds" not in result["verdict"]


def test_kernels_that_fill_the_gpu_lose_nothing_to_the_default_stream():
    gpu = Program()
    gpu.blocking = {13}
    for _ in gpu.steps(10):
        gpu.kernel("a", 1000, 13)
        gpu.kernel("b", 1000)
    assert not {"default-stream", "serial-kernels"} & set(found(analyze(gpu)))


def test_the_host_limits_what_faster_kernels_save_and_both_fixes_save_more():
    gpu = Program()
    for _ in gpu.steps(20):
        for _ in range(50):
            gpu.host(56)
            gpu.kernel("ampere_sgemm_128x64_nn", 100)
        gpu.sync()
        gpu.host(1000)
    result = analyze(gpu)
    first = result["findings"][0]
    # Fifty launches take 60 us each, and the pause follows.
    assert first["id"] == "precision" and first["next_limit"] == "launches"
    assert first["predicted_step_ns"] == pytest.approx(4e6, rel=0.01)
    assert result["verdict"].startswith(
        "A step takes 6.11 ms. Using bf16 could bring it to about 4.0"
    )
    assert first["saving_ns"] < result["together"]["saving_ns"] < result["elapsed_ns"]


def test_the_warm_up_comes_last_however_long():
    gpu = Program()
    for step in gpu.steps(20):
        gpu.kernel("advance", 1000)
        gpu.sync()
        gpu.host(600 if step else 5e6)
    result = analyze(gpu)
    assert [result["findings"][at]["id"] for at in (0, -1)] == ["sync-stall", "warm-up"]
    assert result["verdict"].startswith("A step takes 1.61 ms")


def test_a_short_idle_run_still_gets_a_cause():
    gpu = Program()
    for _ in range(5):
        gpu.kernel("tiny", 2)
        gpu.host(10)
    assert list(found(analyze(gpu))) == ["launch-bound"]


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ("Lazy Function Loading", "other_call"),
        ("Command Buffer Full", "dependency"),
        (None, "launch"),
    ],
)
def test_a_slow_launch_is_what_its_overhead_record_says(record, cause):
    gpu = Program()
    for _ in range(3):
        start = gpu.now
        gpu.kernel("k", 10, issue=80)
        if record:
            gpu.on_thread("CUPTI_ACTIVITY_KIND_OVERHEAD", start, nameId=record)
    idle = analyze(gpu)["gpus"][0]["idle_by_cause"]
    assert max(idle, key=idle.get) == cause


def test_busy_time_is_split_by_class():
    gpu = Program()
    gpu.kernel(GEMM, 300, blocks=50)
    gpu.kernel("relu", 500, stream=13, blocks=50)
    gpu.sync()
    gpu.copy("down", 25_000 * 99)
    (account,) = analyze(gpu)["gpus"]
    assert account["busy_by_class"] == {"gemm": 300_000, "elementwise": 204_000, "copy": 100_000}


@pytest.mark.parametrize(
    ("kernel", "wanted", "unwanted"),
    [
        ("solve_42_gpu", "data region", "PyTorch|torch|cuda"),
        (ADD.format("A"), ".cpu()", "cudaM|acc "),
        ("stencil2_gpu(float*)", "before the loop", "torch|acc "),
    ],
)
def test_advice_fits_the_program(kernel, wanted, unwanted):
    gpu = Program()
    for _ in gpu.steps(10):
        gpu.copy("up", 100 * MB, memory=PAGEABLE)
        gpu.kernel(kernel, 500)
        gpu.copy("down", 100 * MB, memory=PAGEABLE)
    advice = " ".join(finding["advice"] for finding in analyze(gpu)["findings"])
    assert wanted in advice and not [word for word in unwanted.split("|") if word in advice]


def test_a_long_run_is_priced_as_a_short_one_is():
    def write(gpu, fixed):
        for _ in gpu.steps(40):
            for _ in range(1500):
                gpu.host(6)
                gpu.kernel("ampere_sgemm_128x64_nn", 4 if fixed else 30)

    first = analyze(run(write, False))["findings"][0]
    real = run(write, False).elapsed() - run(write, True).elapsed()
    assert first["saving_ns"] == pytest.approx(real, rel=0.005)


@pytest.mark.parametrize(("registers", "first"), [(64, "precision"), (16, "slow-kernel")])
def test_doubles_matter_in_a_kernel_that_computes(registers, first):
    result = loop_of("integrate(const double *, double *)", gpu="A40", registers=registers)
    assert result["findings"][0]["id"] == first


def test_a_library_kernel_on_half_of_the_gpu_is_not_near_its_limits():
    assert "Nothing holds" not in loop_of(GEMM, blocks=55)["verdict"]


def test_the_inner_loop_of_a_solver_is_a_small_grid():
    gpu = Program()
    for _ in gpu.steps(10):
        for _ in range(50):
            gpu.kernel("jacobi", 200, blocks=16)
        gpu.sync()
    assert list(found(analyze(gpu))) == ["small-grid"]


def test_fixes_together_hide_no_more_than_the_kernels_can():
    gpu = Program()
    for _ in gpu.steps(20):
        gpu.kernel("stencil", 1000)
        gpu.sync()
        gpu.mpi("MPI_Sendrecv", MB, 10_000)
        gpu.host(1000)
    assert analyze(gpu)["together"]["predicted_step_ns"] > 9.9e6


def test_the_start_up_is_not_the_next_limit():
    gpu = Program()
    gpu.kernel("prepare", 10)
    gpu.host(5e6)
    precision(gpu, False)
    assert analyze(gpu)["findings"][0]["next_limit"] == "kernels"


def test_input_that_comes_by_mpi_once_is_not_staged():
    gpu = Program()
    gpu.mpi("MPI_Recv", 100 * MB, 1000)
    gpu.copy("up", 100 * MB)
    gpu.kernel("advance", 1000)
    assert "p2p-staged" not in found(analyze(gpu))


def test_work_that_was_not_selected_is_no_idle_time():
    path = run(precision, False).save()
    result = json.loads(gpuprof("analyze", "-f", "json", "--kernel", "stencil", path).stdout)
    assert list(found(result)) == ["slow-kernel"] and "was not replayed" in result["outlook"]
    assert "leaves out GPU work" in error_of("whatif", "--kernel", "stencil", path)
    assert not report("critical_path", "--kernel", "stencil", path)
    gpuprof("whatif", "--skip-first", "step *:2", path)


def test_runs_at_different_times_are_no_job():
    later = Program()
    later.host(1e9)
    precision(later, False)
    paths = [run(precision, False).save("a.sqlite"), later.save("b.sqlite")]
    assert "use diff" in gpuprof("whatif", *paths, status=2).stderr
    assert json.loads(gpuprof("analyze", "-f", "json", *paths).stdout)["elapsed_ns"] < 1e9


def test_first_uses_are_start_up_even_without_steps():
    gpu = Program()
    names = [f"layer_{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
    for is_first in (True, False):
        for name in names:
            gpu.call("cudaMalloc", 5000 * is_first)
            gpu.kernel(name, 100)
    result = analyze(gpu)
    assert list(found(result)) == ["warm-up"] and "2.6" in result["verdict"]
