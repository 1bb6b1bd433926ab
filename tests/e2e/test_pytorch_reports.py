"""Operators, modules and memory, on made-up traces with known answers."""

import json

import pytest
from browser import expect
from harness import FIXTURE, error_of, gpuprof, report
from python_trace import MS, PythonTrace
from pytorch_trace import A100, START, PytorchTrace

BF16 = "c10::BFloat16"
TENSOR_CORES = "ampere_bf16_s16816gemm_bf16_128x128_ldg8_f2f_tn"
MISALIGNED = "void cutlass::Kernel2<cutlass_75_tensorop_bf16_s1688gemm_bf16_128x128_tn_align1>(P)"


def on_a100():
    trace = PytorchTrace()
    trace.gpu = A100
    return trace


def one_call(name, dims, types="float", concrete=(), kernel="k", time=1000):
    trace = on_a100()
    trace.operator(name, 0, 50, dims, types, concrete)
    trace.launch(kernel, 10, time)
    (row,) = report("operators", trace.save())
    return row


def analyze(*words):
    return json.loads(gpuprof("analyze", "-f", "json", *words).stdout)


def test_a_matmul_is_rated_against_the_data_sheet():
    row = one_call("aten::mm", [[5000, 3900], [3900, 4000]], BF16, kernel=TENSOR_CORES)
    assert list(row)[:9] == [
        *("Name", "Shapes", "Type", "Calls", "GPU Time (ns)"),
        *("TFLOP/s", "GB/s", "Peak (%)", "Bound"),
    ]
    assert list(row.values())[:9] == [
        *("aten::mm", "5000x3900x4000", "bf16", 1, 1_000_000),
        *(156.0, 110.2, 50.0, "compute"),
    ]


@pytest.mark.parametrize(
    ("name", "dims", "types", "moved"),
    [
        ("aten::relu_", [[1000, 1000]], "float", 8_000_000),
        ("aten::add", [[1000, 1], [1000], []], "float", 4_008_000),
        ("aten::mul", [[1000], [1000]], [BF16, "float"], 10_000),
        ("aten::mul", [[], [1000]], ["double", BF16], 4_000),
        ("aten::gt", [[1000], []], "double", 9_000),
        ("aten::where", [[1000], [1000], [1000]], ["bool", "float", "float"], 13_000),
        ("aten::copy_", [[1000], [1000], []], [BF16, "float", "Scalar"], 6_000),
        ("aten::zero_", [[1000]], "long int", 8_000),
        ("aten::native_layer_norm", [[10, 100], [], [100], [100], []], BF16, 4_000),
    ],
)
def test_what_only_moves_memory_has_bytes_and_no_flops(name, dims, types, moved):
    row = one_call(name, dims, types)
    assert (row["Bytes"], row["Bound"]) == (moved, "memory")
    assert row["FLOPs"] is None and row["TFLOP/s"] is None


def test_bandwidth_is_rated_against_the_data_sheet():
    row = one_call("aten::gelu", [[311, 250_000], []])
    assert (row["GB/s"], row["Peak (%)"]) == (622.0, 40.0)


def test_fp32_on_tensor_cores_is_rated_as_tf32():
    dims = [[1000, 1950], [1950, 2500]]
    plain = one_call("aten::mm", dims, kernel="ampere_sgemm_128x64_nn")
    tensor = one_call("aten::mm", dims, kernel="cutlass_80_tensorop_s1688gemm_128x128_nn_align4")
    assert (plain["Type"], plain["Peak (%)"]) == ("fp32", 50.0)
    assert (tensor["Type"], tensor["Peak (%)"]) == ("tf32", 6.3)


def test_a_causal_mask_halves_what_counts_against_the_peak():
    rows = [
        one_call(
            "aten::_scaled_dot_product_flash_attention",
            [[8, 16, 1024, 64]] * 3 + [[]] * 4,
            BF16,
            ["", "", "", "0.", causal, "False", ""],
        )
        for causal in ("False", "True")
    ]
    assert rows[0]["FLOPs"] == rows[1]["FLOPs"]
    assert rows[0]["Compute (%)"] == pytest.approx(2 * rows[1]["Compute (%)"], abs=0.1)


def test_wrappers_and_autocast_count_nothing_twice():
    trace = on_a100()
    dims = [[64, 32], [32, 16]]
    trace.operator("aten::matmul", 0, 100, dims)
    trace.operator("aten::mm", 5, 90, dims)
    trace.operator("aten::copy_", 10, 20, [[64, 32], [64, 32], []], [BF16, "float", "Scalar"])
    trace.launch("cast", 12, 3)
    trace.operator("aten::mm", 40, 40, dims, BF16)
    trace.operator("aten::fill_", 42, 10, [[64, 16], []], BF16)
    trace.launch("fill", 44, 2)
    trace.launch(TENSOR_CORES, 60, 7)
    rows = report("operators", trace.save())
    assert [(row["Name"], row["Type"], row["GPU Time (ns)"], row["FLOPs"]) for row in rows] == [
        ("aten::mm", "bf16", 9000, 65_536),
        ("aten::copy_", "bf16", 3000, None),
    ]


def test_an_8_bit_product_is_rated_and_not_the_call_around_it():
    trace = on_a100()
    trace.operator("aten::mm", 0, 100, [[64, 32], [32, 16]], BF16)
    trace.operator("aten::_scaled_mm", 10, 80, [[64, 32], [32, 16]], "c10::Float8_e4m3fn")
    trace.launch("k", 20, 10)
    assert [(row["Name"], row["Type"]) for row in report("operators", trace.save())] == [
        ("aten::_scaled_mm", "fp8")
    ]


@pytest.mark.parametrize("sign", ["parts", "kernel", "speed"])
def test_a_sparse_product_is_not_counted_as_dense(sign):
    trace = on_a100()
    trace.operator("aten::mm", 0, 100, [[50_000, 50_000], [50_000, 64]])
    if sign == "parts":
        trace.add("cpu_op", "aten::_nnz", 5, 1)
    kernel = "cusparse::csrmm_kernel" if sign == "kernel" else "k"
    trace.launch(kernel, 20, 50 if sign == "speed" else 50_000)
    (row,) = report("operators", trace.save())
    assert (row["Type"], row["FLOPs"], row["TFLOP/s"], row["Peak (%)"]) == (
        "fp32",
        None,
        None,
        None,
    )


def test_an_operator_that_a_window_cuts_is_not_rated():
    trace = on_a100()
    trace.operator("aten::mm", 0, 100, [[5000, 3900], [3900, 4000]], BF16)
    trace.launch(TENSOR_CORES, 10, 900)
    trace.launch("reduce", 50, 100)["ts"] = START + 930
    (row,) = report("operators", "--from", "925us", trace.save())
    assert (row["GPU Time (ns)"], row["TFLOP/s"]) == (100_000, None)


def test_a_payload_of_any_depth_is_harmless():
    trace = PythonTrace()
    trace.range("aten::mm, sizes = " + "[" * 200_000 + "]" * 200_000, 0, 1)
    trace.kernel(0.1, 1, 2)
    assert [row["FLOPs"] for row in report("operators", trace.save())] == [None]


def test_what_is_not_known_stays_empty_until_it_is_given():
    trace = PytorchTrace()
    trace.operator("aten::mm", 0, 50, [[1000, 1000], [1000, 1000]])
    trace.launch("k", 10, 100)
    trace.operator("mine::fused", 200, 50, [[8, 8]])
    trace.launch("k", 210, 50)
    trace.operator("aten::convolution", 400, 50, [[1, 3, 8, 8], [4, 3, 3, 3]])
    trace.launch("k", 410, 20)
    product, *others = report("operators", trace.save())
    assert (product["TFLOP/s"], product["Peak (%)"], product["Bound"]) == (20.0, None, None)
    assert [(row["TFLOP/s"], row["GB/s"], row["Peak (%)"]) for row in others] == [(None,) * 3] * 2
    told = report("operators", "--peak-tflops", "80", "--peak-bandwidth", "240", "t.json")[0]
    assert (told["Compute (%)"], told["Peak (%)"], told["Bound"]) == (25.0, 50.0, "memory")
    assert report("operators", "--kernel", "k", "t.json")[0]["TFLOP/s"] is None
    for wrong in ("0", "-1", "fast", "inf", "80T"):
        assert "--peak-tflops" in error_of("stats", f"--peak-tflops={wrong}", "t.json")


@pytest.mark.parametrize(
    "dims",
    [[], "text", [[1, 2], [3, 4]], [[2**62, 2**62], [2**62, 2**62]], [[-1, 2], [2, 2]], [[[1]], 5]],
)
def test_shapes_that_cannot_be_true_give_no_rates(dims):
    for name in ("aten::mm", "aten::convolution", "aten::convolution_backward", "aten::add"):
        assert one_call(name, dims, ["float"], ["[", "x"] + ["[0]"] * 9)["TFLOP/s"] is None


def test_nsys_has_sizes_in_names_and_types_in_kernels():
    trace = PythonTrace()
    sizes = "sizes = [[16, 3, 32, 32], [8, 3, 3, 3], [], [], [], [], [], [], []]"
    trace.range(f"aten::convolution, seq = 1, op_id = 4, {sizes}, input_op_ids = [(0,-1)]", 0, 1)
    trace.kernel(0.1, 1, 2, "cudnn_fprop_bf16")
    sizes = "sizes = [[16, 8, 15, 15], [16, 3, 32, 32], [8, 3, 3, 3]]"
    trace.range(f"aten::convolution_backward, op_id = 9, {sizes}", 2, 3)
    trace.kernel(2.1, 3, 3.5, "cudnn_wgrad_bf16")
    forward, backward = report("operators", trace.save())
    assert (forward["Name"], forward["Type"]) == ("aten::convolution", "bf16")
    # Each of 16 x 8 x 15 x 15 outputs takes 27 multiplications and as many additions.
    assert forward["FLOPs"] == 1_555_200
    assert backward["FLOPs"] is None


def model_with_backward(linked_by):
    """Net calls two Linears. Autograd's thread runs their nodes, and one that is in no module."""
    trace = on_a100()
    trace.python("nn.Module: Net_0", 0, 300)
    for i, (forward, backward) in enumerate([(100, 200), (10, 30)]):
        start, node = 10 + 100 * i, 1000 - 300 * i
        trace.python(f"nn.Module: Linear_{i}", start, 80)
        # This one shares its number with the next that makes a node.
        trace.add("cpu_op", "aten::to", start - 5, 2, args={"Sequence number": i})
        trace.add("cpu_op", "aten::addmm", start + 10, 50, args={"Sequence number": i})
        trace.launch("forward", start + 20, forward)
        args = {"Sequence number": i, "Fwd thread id": 1}
        name = "AddmmBackward0"
        trace.add("cpu_op", f"autograd::engine::evaluate_function: {name}", node, 60, 51, args=args)
        trace.add("cpu_op", name, node + 5, 40, 51, args=args)
        trace.launch("backward", node + 10, backward, tid=51)
        for phase, time, tid in [("s", start + 10, 50), ("f", node + 5, 51)]:
            if linked_by == "flows":
                trace.add("fwdbwd", "fwdbwd", time, 0, tid, ph=phase)["id"] = i + 1
    trace.add("cpu_op", "torch::autograd::AccumulateGrad", 1300, 40, 51)
    trace.launch("add", 1310, 60, tid=51)
    return trace.save()


@pytest.mark.parametrize("linked_by", ["flows", "sequence numbers"])
def test_backward_counts_for_its_forward_module(linked_by):
    columns = ["Path", "Calls", "Host Time (ns)", "Backward Host Time (ns)"]
    columns += ["GPU Time (ns)", "Backward GPU Time (ns)", "GPU (%)"]
    rows = report("modules", model_with_backward(linked_by))
    assert [[row[column] for column in columns] for row in rows] == [
        ["Net_0", 1, 420_000, 120_000, 340_000, 230_000, 85.0],
        ["Net_0 > Linear_0", 1, 140_000, 60_000, 300_000, 200_000, 75.0],
        ["Net_0 > Linear_1", 1, 140_000, 60_000, 40_000, 30_000, 10.0],
    ]
    assert "15.0% of GPU time is in no module" in gpuprof("stats", "-r", "modules").stdout
    assert len(report("modules", "--depth", "1", "t.json")) == 1
    selected = report("modules", "--device", "0", "t.json")
    assert [row["GPU Time (ns)"] for row in selected] == [340_000, 300_000, 40_000]


def test_the_modules_of_nsys_are_tied_by_sequence_numbers():
    trace = PythonTrace()
    trace.range("Forward", 0, 10, "PyTorch")
    trace.range("Net", 1, 9, "PyTorch")
    trace.range("aten::to, seq = 7", 1.5, 1.6)
    trace.range("Net.head", 2, 5, "PyTorch")
    trace.range("aten::mm, seq = 7, op_id = 2", 3, 4)
    trace.range("torch.autograd.backward", 10, 20, "PyTorch")
    trace.range("MmBackward0, seq = 7, op_id = 3", 11, 15)
    trace.kernel(12, 13, 19)
    columns = ["Path", "Depth", "Host Time (ns)", "Self Host Time (ns)", "Backward GPU Time (ns)"]
    assert [[row[column] for column in columns] for row in report("modules", trace.save())] == [
        ["Net", 0, 12 * MS, 5 * MS, 6 * MS],
        ["Net.head", 1, 7 * MS, 7 * MS, 6 * MS],
    ]


def test_a_module_that_is_run_again_for_backward_stays_in_its_place():
    trace = PythonTrace()
    trace.range("Net", 0, 10, "PyTorch")
    trace.range("Net.a", 1, 3, "PyTorch")
    trace.range("Net.b", 3, 9, "PyTorch")
    trace.range("Net.b", 20, 30, "PyTorch backward")
    trace.range("Net.a", 21, 23, "PyTorch")
    columns = ["Path", "Depth", "Calls", "Host Time (ns)", "Backward Host Time (ns)"]
    assert [[row[column] for column in columns] for row in report("modules", trace.save())] == [
        ["Net", 0, 1, 20 * MS, 10 * MS],
        ["Net.b", 1, 1, 14 * MS, 8 * MS],
        ["Net.a", 1, 1, 4 * MS, 2 * MS],
    ]


def test_what_is_alive_at_the_peak():
    trace = on_a100()
    trace.python("nn.Module: Net_0", 0, 100)
    trace.add("cpu_op", "aten::linear", 5, 20)
    trace.add("cpu_op", "aten::empty", 9, 5)
    trace.add("cpu_op", "aten::relu", 40, 20)
    total = 5000
    changes = [(10, 1, 100), (12, 2, 200), (20, 5, 999), (30, 5, -999), (50, 3, 1500)]
    for time, address, size in [*changes, (70, 3, -1500), (200, 4, 50)]:
        total += size
        args = {"Device Type": 1, "Device Id": 0, "Addr": address, "Bytes": size}
        args |= {"Total Allocated": total, "Total Reserved": 8000 if time < 200 else 9000}
        trace.add("cpu_instant_event", "[memory]", time, 0, ph="i", args=args)
    columns = ["Fact", "Bytes", "Allocations", "Module", "Operator"]
    assert [[row[column] for column in columns] for row in report("memory_peak", trace.save())] == [
        ["peak", 6800, None, "Net_0", "aten::relu"],
        ["reserved", 8000, None, None, None],
        ["most reserved", 9000, None, None, None],
        ["from before the trace", 5000, None, None, None],
        ["alive", 1500, 1, "Net_0", "aten::relu"],
        ["alive", 300, 2, "Net_0", "aten::linear"],
    ]
    assert report("memory_peak", "--device", "0", "t.json")[0]["Bytes"] == 6800
    # The 999 bytes are freed outside both regions.
    rows = report("memory_peak", "--region", "aten::linear", "--region", "aten::relu", "t.json")
    alive = [(row["Bytes"], row["Module"]) for row in rows if row["Fact"] == "alive"]
    assert alive == [(1500, "Net_0"), (300, "Net_0")]


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("modules", "--pytorch"),
        ("operators", "--pytorch=operators"),
        ("memory_peak", "profile_memory"),
        ("python_flat", "--python-sampling"),
        ("python_gil", "python-gil"),
    ],
)
def test_an_empty_report_says_how_to_record_it(name, remedy):
    done = gpuprof("stats", "-r", name, "-f", "json", FIXTURE)
    assert json.loads(done.stdout) == [] and remedy in done.stderr


def steps_of(name, dims, kernel, time):
    """Ten steps of 10 ms, each with that one operator in a module."""
    trace = on_a100()
    for step in range(10):
        start = 10_000 * step
        trace.add("user_annotation", f"step {step}", start, 9_900)
        trace.python("train.py(5): main", start, 9_900)
        trace.python("nn.Module: Head_0", start + 1, 200)
        trace.operator(name, start + 2, 100, dims, BF16)
        trace.launch(kernel, start + 5, time)
        trace.launch("other", start + 300, 9_990 - time)["ts"] = START + start + 16 + time
    return trace.save()


def findings_of(*words):
    return {(finding["id"], finding["form"]): finding for finding in analyze(*words)["findings"]}


def test_a_step_has_a_model_flop_utilisation():
    found = analyze(steps_of("aten::mm", [[10_000, 7800], [7800, 8000]], TENSOR_CORES, 5000))
    use = found["flop_utilization"]
    assert (use["flops_per_step"], use["peak_tflops"], use["type"]) == (1.248e12, 312, "bf16")
    assert use["percent"] == pytest.approx(40) and not use["is_lower_bound"]
    assert "model FLOP utilisation 40.0%" in " ".join(gpuprof("analyze").stdout.split())
    assert analyze("--peak-tflops", "624", "t.json")["flop_utilization"]["percent"] == 20
    assert not {("slow-kernel", "roofline"), ("precision", "alignment")} & set(findings_of())


def test_an_operator_far_below_its_roofline_is_a_slow_kernel():
    found = findings_of(steps_of("aten::add", [[65_000_000], [65_000_000], []], "strided", 5000))
    finding = found["slow-kernel", "roofline"]
    assert "aten::add on 65000000, 65000000 in bf16 runs at 78.0 GB/s, 5%" in finding["evidence"]
    assert [part["name"] for part in finding["origin"]["modules"]] == ["Head_0"]
    assert finding["saving_low_ns"] == 0 < finding["saving_ns"] < 10 * 5_000_000


@pytest.mark.parametrize(
    ("rows", "columns", "kernel", "is_found"),
    [
        (4096, 50_257, MISALIGNED, True),
        (4096, 50_257, "a_gemm_of_unknown_make", True),
        (4096, 50_304, TENSOR_CORES, False),
        (4099, 50_304, TENSOR_CORES, False),
    ],
)
def test_a_size_that_misses_the_tensor_cores(rows, columns, kernel, is_found):
    found = findings_of(steps_of("aten::mm", [[rows, 768], [768, columns]], kernel, 5000))
    assert (("precision", "alignment") in found) == is_found
    assert (("slow-kernel", "roofline") in found) != is_found
    if is_found:
        assert "such as 50304" in found["precision", "alignment"]["advice"]


def test_the_page_has_the_models_tables(viewer):
    page = viewer.export(steps_of("aten::mm", [[4096, 768], [768, 50_257]], MISALIGNED, 5000))
    expect(page.locator("main")).to_contain_text("model FLOP utilisation")
    expect(page.locator(".finding").first).to_contain_text("modules: Head_0")
    for table, text in [("modules", "Head_0"), ("operators", "4096x768x50257")]:
        viewer.load("t.html", f"tab=tables&table={table}")
        expect(page.locator(f".sheet[data-name={table}]")).to_contain_text(text)


def test_steps_that_cross_the_programs_ranges_leave_its_tree_whole():
    trace = PythonTrace()
    for i in range(4):
        trace.range("iteration", 10 * i, 10 * i + 9)
        trace.range("forward", 10 * i + 1, 10 * i + 5)
        trace.range(f"step {i}", 10 * i + 2, 10 * i + (12 if i < 3 else 8), "PyTorch")
        trace.range("Net", 10 * i + 3, 10 * i + 4, "PyTorch")
    rows = report("regions", "--fold-numbers", trace.save())
    assert {row["Path"]: row["Instances"] for row in rows} == dict.fromkeys(
        ["iteration", "iteration > forward", "iteration > forward > Net", "step #"], 4
    )
