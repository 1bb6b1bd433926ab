"""The libraries' reports beside nsys's, on a real trace and on what each tool records."""

import subprocess

import pytest
from harness import TARGETS, compile_c, gpuprof, mpirun, mpirun_over_ucx, profile, report, sql
from kit import assert_same_table, needs_kit, nsys_profile, tool, unpack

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
    nsys_profile("-t", "mpi", "-s", "none", "--export", "sqlite", "-o", "theirs", *run)
    profile("-t", "mpi", *run)
    theirs = report("mpi_msg_size_sum", "theirs.sqlite")
    ours = report("mpi_msg_size_sum")
    assert len(theirs) > 20 and sorted(map(str, ours)) == sorted(map(str, theirs))


def test_nsys_reads_our_openmp_events():
    program = compile_c((TARGETS / "openmp_regions.c").read_text(), "regions", "-fopenmp")
    profile("-t", "openmp", "-e", "LD_PRELOAD=libomp.so.5", program)
    assert_same_report("openmp_sum", "t.sqlite")


def record_with_both(trace, *run):
    nsys_profile("-t", trace, "-s", "none", "--export", "sqlite", "-o", "theirs", *run)
    profile("-t", trace, *run)


def calls(name, path):
    return {row["Name"]: row["Calls"] for row in report(name, path)}


def test_both_tools_record_the_same_ucx_submissions():
    subprocess.run(["mpicc.openmpi", TARGETS / "mpi_calls.c", "-o", "app"], check=True)
    record_with_both("ucx", *mpirun_over_ucx(), "./app", "short")
    query = """SELECT value, tag, count(*) FROM UCP_SUBMIT_EVENTS JOIN StringIds ON id = textId
        GROUP BY 1, 2"""
    assert len(sql(query)) > 20 and sql(query) == sql(query, "theirs.sqlite")
    theirs = calls("ucx_sum", "theirs.sqlite")
    # UCX calls this one itself, within ucp_disconnect_nb.
    del theirs["ucp_ep_close_nbx"]
    assert theirs.items() <= calls("ucx_sum", "t.sqlite").items()


def test_both_tools_record_the_same_shmem_calls():
    subprocess.run(["oshcc", TARGETS / "shmem_calls.c", "-o", "app"], check=True)
    record_with_both("oshmem", *mpirun_over_ucx(), "./app")
    theirs = calls("shmem_sum", "theirs.sqlite")
    assert len(theirs) > 5 and theirs.items() <= calls("shmem_sum", "t.sqlite").items()


def test_nsys_reads_our_openacc_events():
    source = (TARGETS / "openacc_regions.c").read_text()
    profile("-t", "openacc", compile_c(source, "regions", "-fopenacc", "-g"))
    assert_same_report("openacc_sum", "t.sqlite")
