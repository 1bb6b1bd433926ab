"""The libraries' reports beside nsys's, on a real trace and on what each tool records."""

import subprocess

import pytest
from harness import TARGETS, compile_c, gpuprof, mpirun, profile, report
from kit import assert_same_table, needs_kit, tool, unpack

pytestmark = [needs_kit, pytest.mark.unsanitized]


def assert_same_report(name, path):
    theirs = tool("nsys", "stats", "-q", "-r", name, "-f", "csv", path)
    assert theirs.strip()
    assert_same_table(theirs, gpuprof("stats", "-r", name, "-f", "csv", path).stdout)


def test_mpi_on_eight_gpus():
    path = unpack("mpi-8gpu-overlap")
    assert_same_report("mpi_event_sum", path)
    assert_same_report("mpi_msg_size_sum", path)


def test_nccl_kernels_belong_to_the_end_of_their_group():
    rows = {row["Name"]: row for row in report("nccl_sum", unpack("nccl-2gpu-after-2026.2"))}
    assert (rows["ncclSend"]["Calls"], rows["ncclSend"]["Kernels"]) == (120, 0)
    assert rows["ncclGroupEnd"]["Calls"] == rows["ncclGroupEnd"]["Kernels"] == 60


def test_both_tools_record_the_same_message_sizes():
    subprocess.run(["mpicc.openmpi", TARGETS / "mpi_calls.c", "-o", "app"], check=True)
    run = [*mpirun("openmpi"), "./app", "short"]
    tool("nsys", "profile", "-t", "mpi", "-s", "none", "--export", "sqlite", "-o", "theirs", *run)
    profile("-t", "mpi", *run)
    theirs = report("mpi_msg_size_sum", "theirs.sqlite")
    ours = report("mpi_msg_size_sum")
    assert len(theirs) > 20 and sorted(map(str, ours)) == sorted(map(str, theirs))


def test_nsys_reads_our_openmp_events():
    program = compile_c((TARGETS / "openmp_regions.c").read_text(), "regions", "-fopenmp")
    profile("-t", "openmp", "-e", "LD_PRELOAD=libomp.so.5", program)
    assert_same_report("openmp_sum", "t.sqlite")
