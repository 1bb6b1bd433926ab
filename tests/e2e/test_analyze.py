import csv
import io
import json

import pytest
from harness import FIXTURE, SCENARIO, error_of, gpuprof, profile


def test_json_accounts_for_the_span():
    result = json.loads(gpuprof("analyze", "-f", "json", FIXTURE).stdout)
    gpu = result["gpus"][0]
    assert gpu["busy_ns"] + sum(gpu["idle_by_cause"].values()) == gpu["span_ns"] > 0
    assert result["hot_kernels"][0]["ncu"].startswith("ncu --set full ")


@pytest.mark.parametrize("form", ["column", "markdown"])
def test_text_starts_with_the_verdict(form):
    assert gpuprof("analyze", "-f", form, FIXTURE).stdout.startswith("The GPU's work takes 7.20 us")


def test_a_trace_without_gpu_work():
    profile("--", SCENARIO)
    assert "no GPU work" in gpuprof("analyze").stdout
    result = json.loads(gpuprof("analyze", "-f", "json").stdout)
    assert (result["gpus"], result["findings"], result["hot_kernels"]) == ([], [], [])
    assert next(csv.reader(io.StringIO(gpuprof("analyze", "-f", "csv").stdout)))[0] == "Finding"


def test_a_file_is_not_overwritten():
    gpuprof("analyze", "-o", "out.txt", FIXTURE)
    assert "--force-overwrite" in error_of("analyze", "-o", "out.txt", FIXTURE)
