"""`import gpuprof`. The oracles are the command line, and traces whose events are made up here."""

import concurrent.futures
import ctypes
import gc
import json
import re
import shutil
import sys
from pathlib import Path

import duckdb
import nbclient
import nbformat
import pandas
import polars
import pyarrow
import pyarrow.parquet
import pytest
from harness import (
    BUILD,
    FIXTURE,
    ROOT,
    error_of,
    gpuprof,
    package,
    profile,
    python,
    range_counts,
    report,
)
from made_up_jobs import analyze, data_parallel
from made_up_runs import training
from playwright.sync_api import expect
from pytorch_trace import PytorchTrace

pytestmark = pytest.mark.unsanitized
NAME = "</script><img src=x onerror=alert(1)> '\"é"


@pytest.fixture
def api():
    return package()


@pytest.fixture
def model():
    """Three steps. Each has a copy, a product in a module, and a kernel of its backward pass."""
    trace = PytorchTrace()
    for step in range(3):
        now = 1000 * step
        trace.add("user_annotation", f"step {step}", now, 990)
        trace.call("cudaMemcpyAsync", now + 10)
        trace.on_gpu("gpu_memcpy", "Memcpy HtoD (Pinned -> Device)", now + 20, 30, bytes=4096)
        trace.python("nn.Module: Linear_0", now + 100, 100)
        trace.add("cpu_op", "aten::linear", now + 110, 80)
        trace.add("cpu_op", "aten::addmm", now + 120, 60)
        trace.launch("ampere_sgemm_128x64_nn", now + 130, 200 + step)
        trace.add("user_annotation", "backward", now + 400, 500)
        trace.add(
            "cpu_op", "autograd::engine::evaluate_function: AddmmBackward0", now + 410, 50, tid=51
        )
        trace.launch(NAME, now + 420, 300, tid=51)
    trace.launch("outside", 4000, 5)
    return trace.save()


def rows_of_model():
    names = "kind name start duration region step rank module operator class bytes".split()
    rows = []
    for step in range(3):
        now, region = 1_000_000 * step, f"step {step}"
        backward = f"{region} > backward > autograd::engine::evaluate_function: AddmmBackward0"
        rows += [
            (
                "copy",
                "[CUDA memcpy Host-to-Device]",
                now + 20_000,
                30_000,
                region,
                step,
                0,
                None,
                None,
                None,
                4096,
            ),
            (
                "kernel",
                "ampere_sgemm_128x64_nn",
                now + 140_000,
                1000 * (200 + step),
                f"{region} > aten::linear > aten::addmm",
                step,
                0,
                "Linear_0",
                "aten::linear",
                "gemm",
                None,
            ),
            ("kernel", NAME, now + 430_000, 300_000, backward, step, 0, None, None, "other", None),
        ]
    rows.append(("kernel", "outside", 4_010_000, 5000, None, None, 0, None, None, "other", None))
    return [dict(zip(names, row, strict=True)) | {"device": 0, "stream": 7} for row in rows]


READERS = {
    "plain": list,
    "pyarrow": lambda table: pyarrow.table(table).to_pylist(),
    "polars": lambda table: polars.DataFrame(table).to_dicts(),
    "pandas": lambda table: json.loads(
        pandas.DataFrame.from_arrow(table).to_json(orient="records")
    ),
    "duckdb": lambda work: pyarrow.table(duckdb.sql("FROM work")).to_pylist(),
}


@pytest.mark.parametrize("reader", READERS)
def test_gpu_work_in_each_library(api, model, reader):
    table = api.open(model).table("gpu_work")
    gc.collect()
    assert READERS[reader](table) == READERS[reader](table) == rows_of_model()


def test_gpu_work_in_sql(model):
    def query(sql, *flags):
        return json.loads(gpuprof("query", "-f", "json", *flags, model, sql).stdout)

    assert query("SELECT * FROM GPU_WORK") == rows_of_model()
    assert query("SELECT count(*) AS n FROM gpu_work", "--region", "backward") == [{"n": 3}]
    assert query("SELECT count(*) AS n FROM gpu_work JOIN kernels USING (start, name)") == [
        {"n": 7}
    ]
    spread = "SELECT median(duration) AS a, percentile(duration, 75) AS b, median(bytes) AS c"
    assert query(spread + " FROM gpu_work WHERE class = 'gemm'") == [
        {"a": 201_000, "b": 201_500, "c": None}
    ]
    assert "from 0 to 100" in error_of(
        "query", model, "SELECT percentile(duration, 101) FROM kernels"
    )
    assert "not text" in error_of("query", model, "SELECT median(name) FROM kernels")


def test_every_table_and_report_is_valid_arrow_and_has_the_rows_of_the_command_line(api):
    trace = api.open(FIXTURE)
    for name in api.table_names():
        table = pyarrow.table(trace.table(name))
        table.validate(full=True)
        assert table["start"].to_pylist() == sorted(table["start"].to_pylist())
    for view in ("kernels", "memcpys", "memsets", "calls", "ranges"):
        wanted = "start, duration, pid" + ", name" * (view in ("kernels", "ranges"))
        rows = json.loads(
            gpuprof("query", "-f", "json", FIXTURE, f"SELECT {wanted} FROM {view}").stdout
        )
        found = pyarrow.table(trace.table(view)).select(wanted.split(", ")).to_pylist()
        assert rows and sorted(found, key=str) == sorted(rows, key=str)
    names = api.report_names()
    printed = report(",".join(names), FIXTURE)
    # An Arrow column has one type.
    printed["summary"] = [row | {"Value": str(row["Value"])} for row in printed["summary"]]
    for name in names:
        table = pyarrow.table(trace.report(name))
        table.validate(full=True)
        assert table.to_pylist() == [pytest.approx(row, abs=0.051) for row in printed[name]], name


def test_more_rows_than_a_batch_holds(api):
    count = 2**20 + 3
    rows = (
        f'{{"ph":"X","cat":"kernel","name":"k{i // 2**20}","pid":0,"tid":7,"ts":{10 * i + 1},"dur":2}}'
        for i in range(count)
    )
    Path("t.json").write_text('{"traceEvents":[' + ",".join(rows) + "]}")
    table = pyarrow.table(api.open("t.json").table("gpu_work"))
    counts = table.group_by("name").aggregate([("start", "count"), ("start", "max")]).to_pylist()
    assert {tuple(row.values()) for row in counts} == {
        ("k0", 2**20, 10_000 * (2**20 - 1)),
        ("k1", 3, 10_000 * (count - 1)),
    }


def test_bytes_that_are_not_utf8(api):
    trace = PytorchTrace()
    trace.launch("bad@", 10, 5)
    Path("t.json").write_bytes(trace.text().encode().replace(b"@", b"\xff"))
    assert pyarrow.table(api.open("t.json").table("kernels"))["name"].to_pylist() == ["bad\\xff"]


def test_selections_and_several_files(api, model):
    assert [row["step"] for row in api.open(model, region="step *").table("gpu_work")] == sorted(
        3 * [0, 1, 2]
    )
    assert len(api.open(model, region=["step 0", "step 2"], kernel="gemm").table("gpu_work")) == 2
    assert len(api.open(model, from_=0.001, to="2ms", rank=0, step=None).table("gpu_work")) == 3
    shutil.copy(model, "u.json")
    for paths in ([model, "u.json"], [[Path(model), "u.json"]], ["?.json"]):
        with pytest.warns(api.TraceWarning, match="no wall-clock"):
            assert sorted(row["rank"] for row in api.open(*paths).table("gpu_work")) == 10 * [
                0
            ] + 10 * [1]


def test_mistakes_are_named(api, model):
    for make, problem in (
        (lambda: api.open("nowhere.sqlite"), "nowhere.sqlite"),
        (lambda: api.open(model, region="stp 1"), "did you mean 'step 1'"),
        (lambda: api.open(model, region=[]), "region is empty"),
        (lambda: api.open(model).table("kernel"), "did you mean 'kernels'"),
        (lambda: api.open(model).report("none"), "unknown report"),
        (lambda: api.open("*.sqlite"), "no file matches"),
    ):
        with pytest.raises(api.Error, match=problem):
            make()
    with pytest.raises(TypeError, match="regions"):
        api.open(model, regions="step 1")


def test_analyze_and_diff_are_those_of_the_command_line(api):
    before, after = (
        str(Path(path).resolve()) for path in (training("a.json"), training("b.json", gemm=1500))
    )
    diagnosis = api.open(before).analyze()
    assert (
        diagnosis == analyze(before)
        and str(diagnosis) == gpuprof("analyze", before).stdout.rstrip()
    )
    wanted = json.loads(gpuprof("diff", "-f", "json", before, after).stdout)
    assert api.diff(before, after) == wanted
    # A notebook may record anew under the same name.
    first = api.open(before)
    shutil.copy(after, before)
    assert api.diff(first, api.open(before))["elapsed"] == wanted["elapsed"]


def test_a_folder_is_a_job(api):
    folder = Path(data_parallel(pace=lambda rank, _: 1 + rank // 7).save()).resolve()
    trace = api.open(folder)
    assert trace.analyze() == analyze(folder)
    assert len(trace.report("collectives")) == 8
    assert [row["Instances"] for row in trace.report("cuda_gpu_kern_sum")] in (
        [288, 192],
        [192, 288],
    )
    assert {row["rank"] for row in trace.table("gpu_work")} == set(range(8))


def test_threads_share_a_trace(api, model):
    trace = api.open(model)
    tasks = 4 * [
        lambda: list(trace.table("gpu_work")),
        trace.analyze,
        lambda: list(trace.report("regions")),
    ]
    with concurrent.futures.ThreadPoolExecutor(len(tasks)) as threads:
        results = list(threads.map(lambda task: task(), tasks))
    assert results == 4 * results[:3]


def test_it_needs_no_other_package(model):
    script = f"import gpuprof; t = gpuprof.open({model!r}); t.table('ranges').__arrow_c_stream__(); print(t.table('gpu_work'))"
    assert "(10 rows)" in python("-S", "-W", "error", "-c", script).stdout
    errors = python("-S", "-m", "gpuprof", "parquet", model, "-o", "out", status=2).stderr
    assert "pip install 'gpuprof[parquet]'" in errors
    assert (
        "pip install 'gpuprof[dask]'"
        in python("-S", "-m", "gpuprof", "job", model, status=2).stderr
    )


def test_no_function_of_the_c_interface_crashes_on_null():
    header = (ROOT / "include/gpuprof/c_api.h").read_text()
    library = ctypes.CDLL(BUILD / "lib/libgpuprof.so.0")
    library.gpuprof_last_error.restype = ctypes.c_char_p
    assert f"GPUPROF_API_VERSION {library.gpuprof_api_version()}\n" in header
    functions = re.findall(r"^(\w[\w *]*) (gpuprof_\w+)\(([^)]*\*[^)]*)\);", header, re.MULTILINE)
    assert len(functions) > 15
    for result, name, parameters in functions:
        function = getattr(library, name)
        function.restype = ctypes.c_int if result == "int" else ctypes.c_ssize_t
        given = function(
            *(None if "*" in each else ctypes.c_size_t(1) for each in parameters.split(","))
        )
        if result != "void":
            assert (
                given == (0 if "*" in result else -1) and b"is null" in library.gpuprof_last_error()
            ), name


PROGRAM = """
import gpuprof

@gpuprof.range("decorated")
def work(): pass

with gpuprof.range("before"): pass
gpuprof.start()
for _ in range(3):
    with gpuprof.range("step"): work()
try:
    with gpuprof.range("failed"): 1 / 0
except ZeroDivisionError: pass
gpuprof.stop()
with gpuprof.range("after"): print("done")
"""


@pytest.mark.parametrize(
    ("flags", "more"),
    [
        (["--start-later"], {}),
        (["-c", "cudaProfilerApi", "--capture-range-end=stop"], {}),
        ([], {"before": 1}),
    ],
)
def test_ranges_and_windows_inside_a_program(flags, more):
    assert python("-c", PROGRAM).stdout == "done\n"
    done = profile(
        *flags, "--", sys.executable, "-c", PROGRAM, env={"PYTHONPATH": str(BUILD / "python")}
    )
    assert (
        done.stdout == "done\n"
        and range_counts() == {"step": 3, "decorated": 3, "failed": 1} | more
    )


def test_parquet(model):
    python("-m", "gpuprof", "parquet", model, "-o", "out")
    assert pyarrow.table(duckdb.sql("FROM 'out/gpu_work.parquet'")).to_pylist() == rows_of_model()
    counts = {
        path.stem: pyarrow.parquet.read_metadata(path).num_rows for path in Path("out").iterdir()
    }
    assert counts == {
        "gpu_work": 10,
        "kernels": 7,
        "memcpys": 3,
        "calls": 10,
        "ranges": 15,
        "python_calls": 3,
    }
    assert (
        "--force-overwrite"
        in python("-m", "gpuprof", "parquet", model, "-o", "out", status=2).stderr
    )
    python("-m", "gpuprof", "parquet", "--kernel", "gemm", model, "-o", "out", "--force-overwrite")
    assert not Path("out/memcpys.parquet").exists()
    assert pyarrow.parquet.read_metadata("out/kernels.parquet").num_rows == 3


def test_the_viewer_in_a_notebooks_frame(api, model, viewer):
    trace = api.open(model)
    Path("notebook.html").write_text(
        "<meta charset=utf-8>" + trace.table("gpu_work")._repr_html_() + trace._repr_html_()
    )
    page = viewer.load("notebook.html")
    expect(page.locator("table")).to_contain_text(NAME)
    frame = page.frame_locator("iframe")
    frame.get_by_role("tab", name="Tables").click()
    expect(frame.locator("main")).to_contain_text("ampere_sgemm")
    page.wait_for_timeout(200)


def test_the_example_notebook(monkeypatch):
    gpuprof("export", "-t", "sqlite", "-o", "before.sqlite", training("a.json", gemm=1000))
    gpuprof("export", "-t", "sqlite", "-o", "run.sqlite", training("b.json", gemm=2000))
    monkeypatch.setenv("PYTHONPATH", str(BUILD / "python"))
    for name in ("JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(name, str(Path.cwd()))
    notebook = nbformat.read(ROOT / "examples/notebook.ipynb", 4)
    nbclient.NotebookClient(notebook, timeout=120).execute()
    shown = [cell.outputs[-1].data for cell in notebook.cells if cell.cell_type == "code"]
    assert shown[0]["text/plain"].startswith("A step takes")
    assert (
        re.search(r"gemm\W+1\W+2000000 ", shown[1]["text/plain"])
        and "<table" in shown[2]["text/html"]
    )
    assert float(shown[3]["text/plain"]) > 1.4 and shown[4]["text/html"].startswith("<iframe")
