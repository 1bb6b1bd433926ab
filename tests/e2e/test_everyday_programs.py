"""Under the default options, programs print and return what they do alone."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import TARGETS, command, diagnostics, gpuprof, profile, sql

pytestmark = pytest.mark.unsanitized


def assert_unchanged(*words, calls):
    alone = subprocess.run(command(*words), capture_output=True, text=True, input="")
    traced = profile("--", *words, status=alone.returncode)
    assert alone.stdout and traced.stdout == alone.stdout
    assert traced.stderr.startswith(alone.stderr)
    assert set(calls) <= {name for (name,) in sql("SELECT DISTINCT name FROM os_calls")}
    assert sql("SELECT code FROM GPUPROF_DIAGNOSTICS WHERE severity = 'loss'") == []


def test_bash_pipelines():
    script = """seq 50000 | sort -r | uniq | gzip | zcat | md5sum
        yes | head -2; echo "${PIPESTATUS[@]}"
        diff <(echo a) <(echo b); (sleep 0.01; echo late >&2) & wait; exit 3"""
    assert_unchanged("bash", "-c", script, calls=["read", "write", "waitpid", "nanosleep"])


def test_python_with_threads_subprocesses_and_asyncio():
    assert_unchanged(sys.executable, TARGETS / "concurrency.py", calls=["epoll_wait", "read"])


def test_a_compiler():
    Path("a.cpp").write_text('#include <cstdio>\nint main() { std::puts("built"); }')
    assert_unchanged("sh", "-c", "g++ -O2 a.cpp && md5sum a.out && ./a.out", calls=["read"])


@pytest.mark.skipif(not shutil.which("node"), reason="there is no Node")
def test_node():
    script = """const {Worker} = require('worker_threads');
        const worker = new Worker('require("worker_threads").parentPort.postMessage(7)', {eval: true});
        worker.on('message', n => setTimeout(() =>
          console.log(require('child_process').execSync('echo ' + n).toString()), 20));"""
    assert_unchanged("node", "-e", script, calls=["pthread_cond_wait"])


@pytest.mark.full
@pytest.mark.skipif(not shutil.which("javac"), reason="there is no JDK")
def test_java():
    Path("A.java").write_text(
        """class A { public static void main(String[] words) throws Exception {
            System.out.println(java.util.stream.LongStream.range(0, 9999999).parallel().sum());
            try { ((Object) null).toString(); } catch (NullPointerException e) { System.gc(); }
            System.out.println(new ProcessBuilder("true").start().waitFor()); } }"""
    )
    assert_unchanged("java", "A.java", calls=["pthread_cond_wait"])


def test_the_usual_nsys_command_line():
    shutil.copy(TARGETS / "concurrency.py", "script.py")
    line = (
        "profile --trace=cuda,nvtx,osrt,cudnn,cublas --export sqlite --force-overwrite -o analysis"
    )
    for _ in range(2):
        done = gpuprof(*line.split(), sys.executable, "script.py")
    assert "wrote analysis.sqlite" in done.stderr and "no-hooks" not in diagnostics(
        "analysis.sqlite"
    )
    assert sql("SELECT count(*) > 0 FROM os_calls", "analysis.sqlite") == [(1,)]
    assert sql("SELECT count(*) FROM ranges WHERE name = 'square'", "analysis.sqlite") == [(16,)]


@pytest.mark.full
def test_pytorch_with_a_multi_worker_data_loader():
    python = "/usr/bin/python3"
    if subprocess.run([python, "-c", "import torch"], capture_output=True).returncode:
        pytest.skip("python3-torch is not installed")
    script = """if True:
        import torch
        torch.manual_seed(1)
        data = torch.utils.data.TensorDataset(torch.randn(512, 32), torch.randn(512, 1))
        loader = torch.utils.data.DataLoader(data, batch_size=16, shuffle=True, num_workers=3)
        model = torch.nn.Linear(32, 1)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
        for epoch in range(2):
            for inputs, wanted in loader:
                optimizer.zero_grad()
                loss = (model(inputs) - wanted).square().mean()
                loss.backward()
                optimizer.step()
            print(round(loss.item(), 4))"""
    assert_unchanged(python, "-c", script, calls=["poll", "read"])
    assert sql("SELECT count(DISTINCT pid) >= 7 FROM os_calls") == [(1,)]
