"""NVIDIA's own bindings drive the NVML double, so it is not merely what gpuprof expects."""

import json
import os
import subprocess
import sys

import machines
import pytest
from machines import MIB, Process

pytestmark = pytest.mark.unsanitized

PRELUDE = """
import json, time
from pynvml import *
def error(function, *arguments):
    try:
        function(*arguments)
    except NVMLError as refusal:
        return refusal.value
nvmlInit()
gpu = nvmlDeviceGetHandleByIndex(nvmlDeviceGetCount() - 1)
"""


def ask(machine, expression, setup=""):
    script = f"{PRELUDE}{setup}\nprint(json.dumps([{expression}]))"
    done = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | machine.env(),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_identity_and_metrics():
    assert ask(
        machines.nvswitch(field_186=123),
        """nvmlDeviceGetUUID(gpu), nvmlDeviceGetPciInfo(gpu).bus, nvmlSystemGetDriverVersion(),
        nvmlDeviceGetUtilizationRates(gpu).gpu, nvmlDeviceGetMemoryInfo(gpu, nvmlMemory_v2).used,
        nvmlDeviceGetMemoryInfo(gpu).used, nvmlDeviceGetClockInfo(gpu, NVML_CLOCK_MEM),
        nvmlDeviceGetPowerUsage(gpu), nvmlDeviceGetFieldValues(gpu, [186])[0].value.uiVal""",
    ) == [machines.uuid(7), 0x88, "580.65.06", 87, 20480 * MIB, 20992 * MIB, 2619, 350500, 123]


def test_processes():
    assert ask(
        machines.one_gpu(processes=[Process(7, "a", 3, sm=40), Process(8, "b", None)]),
        """[(p.pid, p.usedGpuMemory) for p in nvmlDeviceGetComputeRunningProcesses(gpu)],
        [(p.pid, p.smUtil) for p in nvmlDeviceGetProcessUtilization(gpu, 0)],
        nvmlSystemGetProcessName(8)""",
    ) == [[[7, 3 * MIB], [8, None]], [[7, 40]], "b"]


def test_a_list_grows_after_the_call_that_sizes_it():
    calls = "len(nvmlDeviceGetComputeRunningProcesses(gpu)) for _ in range(2)"
    assert ask(machines.growing_processes(step=3), calls) == [6, 12]


def test_mig():
    assert ask(
        machines.mig(),
        """nvmlDeviceGetMigMode(gpu), nvmlDeviceGetUUID(nvmlDeviceGetMigDeviceHandleByIndex(gpu, 1)),
        error(nvmlDeviceGetMigDeviceHandleByIndex, gpu, 2), error(nvmlDeviceGetUtilizationRates, gpu)""",
    ) == [[1, 1], machines.uuid(0x11, "MIG"), 6, 3]


def test_refusals():
    assert ask(
        machines.restricted(),
        """error(nvmlDeviceGetPowerUsage, gpu), error(nvmlDeviceGetClockInfo, gpu, NVML_CLOCK_SM),
        error(nvmlDeviceGetMemoryInfo, gpu, 1), nvmlShutdown(), error(nvmlDeviceGetName, gpu)""",
    ) == [3, 4, 25, None, 1]
    calls = "error(nvmlDeviceGetName, gpu) for _ in range(3)"
    assert ask(machines.losing_a_gpu(after_calls=2), calls) == [None, None, 15]


def test_gpm_needs_samples_that_are_apart():
    setup = """
request = c_nvmlGpmMetricsGet_t(version=NVML_GPM_METRICS_GET_VERSION, numMetrics=1)
request.metrics[0].metricId = NVML_GPM_METRIC_SM_UTIL
request.sample1 = request.sample2 = nvmlGpmSampleGet(gpu, nvmlGpmSampleAlloc())
too_soon = error(nvmlGpmMetricsGet, request)
time.sleep(0.11)
request.sample2 = nvmlGpmSampleGet(gpu, nvmlGpmSampleAlloc())
"""
    answers = "too_soon, nvmlGpmMetricsGet(request).metrics[0].value"
    assert ask(machines.one_gpu(), answers, setup) == [2, 75]
