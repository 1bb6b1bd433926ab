"""-t openmp, with LLVM's and GCC's runtimes."""

import ctypes.util
import shutil
import subprocess

import pytest
from harness import BUILD, ROOT, TARGETS, compile_c, diagnostics, profile, report, sql

pytestmark = [
    pytest.mark.unsanitized,
    pytest.mark.skipif(not ctypes.util.find_library("omp"), reason="needs libomp"),
]
WITH_LIBOMP = ["-t", "openmp", "-e", "LD_PRELOAD=libomp.so.5"]


@pytest.fixture
def program():
    return compile_c((TARGETS / "openmp_regions.c").read_text(), "regions", "-fopenmp")


def test_regions_and_waits(program):
    assert profile(*WITH_LIBOMP, program).stdout == "6\n"
    rows = {row["Name"]: row for row in report("openmp_sum")}
    assert (rows["Parallel Region"]["Count"], rows["Implicit Task"]["Count"]) == (3, 6)
    assert sum(row["Count"] for name, row in rows.items() if "Barrier" in name) == 12
    assert rows["Parallel Region"]["Min (ns)"] >= 50e6
    assert rows["Waiting for Lock"]["Max (ns)"] >= 25e6
    assert not diagnostics()
    # A worker hears of a region's end only at the start of the next.
    for table in ("TASK", "SYNC_REGION_WAIT"):
        assert sql(
            f"""SELECT count(*) > 0, min(e.start >= p.start AND e.end <= p.end)
                FROM OPENMP_EVENT_KIND_{table} e JOIN OPENMP_EVENT_KIND_PARALLEL p USING (parallelId)"""
        ) == [(1, 1)]


def test_a_window_has_the_workers_part_in_its_last_region():
    source = """#include <nvtx3/nvToolsExt.h>
        #include <omp.h>
        #include <unistd.h>
        int main(void) {
          nvtxRangePushA("solve");
          #pragma omp parallel num_threads(3)
          if (omp_get_thread_num() == 0) usleep(20000);
          nvtxRangePop();
          pause();
        }"""
    program = compile_c(source, "last", "-fopenmp", f"-I{ROOT}/.cache/nvidia/13/include")
    profile(*WITH_LIBOMP, "-p", "solve", program)
    for table in ("TASK", "SYNC_REGION_WAIT"):
        query = f"SELECT count(*), count(DISTINCT globalTid) FROM OPENMP_EVENT_KIND_{table}"
        assert sql(query) == [(3, 3)]


def test_nested_regions_and_tasks():
    source = """#include <omp.h>
        int depth(int n) {
          if (n == 0) return 0;
          int below;
          #pragma omp task shared(below)
          below = depth(n - 1);
          #pragma omp taskwait
          return below + 1;
        }
        int main(void) {
          omp_set_max_active_levels(2);
          #pragma omp parallel num_threads(2)
          #pragma omp parallel num_threads(2)
          depth(100);
        }"""
    profile(*WITH_LIBOMP, compile_c(source, "nested", "-fopenmp"))
    counts = {row["Name"]: row["Count"] for row in report("openmp_sum")}
    assert (counts["Parallel Region"], counts["Implicit Task"], counts["Taskwait"]) == (3, 6, 400)


def test_libgomp_gets_a_notice(program):
    done = profile("-t", "openmp", program)
    assert done.stdout == "6\n" and "LD_PRELOAD=libomp.so.5" in done.stderr
    assert list(diagnostics()) == ["no-ompt"]


def test_the_users_own_tool_is_not_displaced(program):
    source = 'int puts(const char*);\nvoid* ompt_start_tool(void) { puts("tool"); return 0; }'
    tool = compile_c(source, "libtool.so", "-shared", "-fPIC")
    done = profile(*WITH_LIBOMP, "-e", f"OMP_TOOL_LIBRARIES={tool}", program)
    assert done.stdout == "tool\n6\n" and "unset OMP_TOOL_LIBRARIES" in done.stderr


def test_a_build_without_the_tool_says_so(program):
    for folder in ("bin", "lib"):
        ignore = shutil.ignore_patterns("libgpuprof_openmp.so")
        shutil.copytree(BUILD / folder, folder, symlinks=True, ignore=ignore)
    words = ["bin/gpuprof", "profile", "-o", "t", "-t", "openmp,osrt", program]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    assert done.stdout == "6\n" and "omp-tools.h" in done.stderr
    assert list(diagnostics()) == ["no-ompt"]
