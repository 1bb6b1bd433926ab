"""What analyze says of real traces whose faults are known."""

import json
import shlex

import pytest
from harness import gpuprof, report
from kit import KIT, NSYS_TRACES, needs_kit, unpack

pytestmark = needs_kit


def analyze(path, *words):
    return json.loads(gpuprof("analyze", "-f", "json", *words, path).stdout)


def findings(name):
    return {finding["id"]: finding for finding in analyze(unpack(name))["findings"]}


def test_a_slow_data_loader():
    result = analyze(unpack("torch-mnist-nvtx"))
    (gpu,) = result["gpus"]
    assert (gpu["idle_ns"], gpu["span_ns"]) == (12_026_248_400, 12_445_844_896)
    first = result["findings"][0]
    assert (first["id"], first["region"]) == ("cpu-bound", "Data loading")
    assert round(100 * first["cost_ns"] / gpu["idle_ns"]) == 70
    assert (result["steps"]["region"], result["steps"]["count"]) == ("Batch #", 59)


def test_copies_around_every_kernel_and_their_fix():
    assert next(iter(findings("pageable-copy-per-iter"))) == "copy-serialized"
    # Its loop is spread over 64 blocks, and the GPU has 84 SMs.
    assert list(findings("pageable-copy-per-iter-fixed")) == ["small-grid"]


def test_staged_peer_copies():
    staged = findings("staged-4gpu-no-p2p")["p2p-staged"]
    assert (staged["metrics"]["copies"], staged["metrics"]["bytes"]) == (96, 25_165_824)
    pairs = [(pair["source"], pair["destination"]) for pair in staged["device_pairs"]]
    assert pairs == [(0, 1), (1, 0), (1, 2), (2, 1), (2, 3), (3, 2)]
    assert "p2p-staged" not in findings("p2p-4gpu-overlap") | findings("mpi-8gpu-overlap")


def test_unified_memory():
    metrics = findings("uvm-faulting")["uvm-migration"]["metrics"]
    assert [metrics[key] for key in ("migrations", "from_faults", "speculative")] == [
        1832,
        902,
        930,
    ]
    assert "uvm-migration" not in findings("uvm-few-migrations")


def test_eager_inference_is_launch_bound():
    result = analyze(KIT / "corpus/kineto/tracelens-h100-bert.json.gz")
    assert result["findings"][0]["id"] == "launch-bound"
    assert round(result["gpus"][0]["busy_percent"]) == 8


def test_a_busy_engine_is_healthy():
    assert findings("trt-realcugan") == {}


@pytest.mark.parametrize("name", ["jax-xla-nvtx-2026.1", "torch-cs336-a100-55k-kernels"])
def test_the_warm_up_flag_skips_it(name):
    advice = findings(name)["warm-up"]["advice"]
    flag = shlex.split(advice.split("measurements with ")[1].split(". If it")[0])
    assert "warm-up" not in [each["id"] for each in analyze(unpack(name), *flag)["findings"]]


@pytest.mark.parametrize("name", NSYS_TRACES)
def test_all_time_is_accounted_for(name):
    path = unpack(name)
    result = analyze(path)
    devices = [row for row in report("gpu_util", path) if row["Scope"] == "device"]
    assert [gpu["idle_ns"] for gpu in result["gpus"]] == [row["Idle (ns)"] for row in devices]
    for gpu in result["gpus"]:
        assert sum(gpu["idle_by_cause"].values()) == gpu["idle_ns"]
        assert sum(place["idle_ns"] for place in gpu["idle_by_region"]) == gpu["idle_ns"]
        assert sum(gpu["busy_by_kind"].values()) + gpu["idle_ns"] == gpu["span_ns"]
        assert sum(gpu["busy_by_class"].values()) == gpu["busy_ns"]
    order = [(each["id"] == "warm-up", -each["saving_ns"]) for each in result["findings"]]
    assert order == sorted(order)
    for each in result["findings"]:
        savings = [each[f"saving{end}_ns"] for end in ("_low", "", "_high")]
        assert 0 <= savings[0] <= savings[1] <= savings[2] <= result["elapsed_ns"]
    shares = [kernel["percent"] for kernel in result["hot_kernels"]]
    assert not shares or sum(shares[:-1]) < 80 <= sum(shares) + 1e-9


def test_ncu_gets_the_whole_name_where_nsys_cut_it():
    done = gpuprof("analyze", "-f", "json", unpack("pageable-copy-per-iter"))
    (kernel,) = json.loads(done.stdout)["hot_kernels"]
    assert f"--kernel-name={kernel['name']} " in kernel["ncu"]
