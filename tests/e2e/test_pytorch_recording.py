"""`profile --pytorch`: on a stand-in for PyTorch, and on the real one with --full."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from harness import (
    BUILD,
    PYTORCH_PYTHON,
    TARGETS,
    compile_c,
    diagnostics,
    error_of,
    needs_pytorch,
    profile,
    sql,
)
from pythons import fetched

pytestmark = pytest.mark.unsanitized

PROGRAMS = TARGETS / "pytorch"
STAND_IN = {"PYTHONPATH": str(PROGRAMS / "stand_in"), "PYTHONDONTWRITEBYTECODE": "1"}
ONE_THREAD = {"OMP_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": "1"}
NEXT = "torch.utils.data.dataloader._BaseDataLoaderIter.__next__"
LOOP = """
import os, signal, time, torch
model, optimizer = torch.Module(a=torch.Module()), torch.Optimizer()
def train(action=None):
    model(action); torch.autograd.backward(); optimizer.step()
"""


def on_stand_in(code, *flags, **options):
    return profile("--pytorch", *flags, sys.executable, "-c", LOOP + code, env=STAND_IN, **options)


def on_pytorch(flag, script, *words):
    done = profile("-t", "none", flag, PYTORCH_PYTHON, PROGRAMS / script, *words, env=ONE_THREAD)
    # The sampler's notes depend on the machine's load.
    usual = {"cut-off", "python-torn", "python-blurred", "python-rate"}
    assert "none lost" in done.stderr and not diagnostics().keys() - usual, done.stderr
    return done


def setting(key):
    return dict(sql("SELECT * FROM GPUPROF_META")).get(key)


def ranges(domain="PyTorch", where="1"):
    query = f"SELECT name, start, end FROM ranges WHERE domain = '{domain}' AND {where}"
    return sql(query + " ORDER BY start, end DESC")


def names(domain="PyTorch", where="1"):
    return [name for name, _, _ in ranges(domain, where)]


def outline(where="1"):
    """A letter for each Next, Forward, Backward and Optimiser, with brackets around each step.

    Those of a validation step are round.
    """
    edges, steps = [], []
    for name, start, end in ranges(where=where):
        if name.startswith(("step ", "validation step ")):
            steps.append(name.removeprefix("validation "))
            opening, closing = "[]" if name == steps[-1] else "()"
            edges += [(start, 1, opening), (end, 3, closing)]
        elif name.startswith("torch.optim."):
            edges.append((start, 2, "O"))
        elif letter := {NEXT: "N", "Forward": "F", "torch.autograd.backward": "B"}.get(name):
            edges.append((start, 2, letter))
    first = int(steps[0].split()[1]) if steps else 0
    assert steps == [f"step {first + index}" for index in range(len(steps))]
    # A coarse clock can give one step's end and the next's start the same time.
    ends = {time for time, _, letter in edges if letter in "])"}
    shared = {time for time, _, letter in edges if letter in "[("} & ends
    edges = [
        (time, 0 if time in shared and mark in "])" else order, mark) for time, order, mark in edges
    ]
    return "".join(letter for _, _, letter in sorted(edges, key=lambda edge: edge[:2]))


@pytest.mark.parametrize(
    ("flags", "stored"),
    [
        (["--pytorch"], "functions-trace"),
        (["--pytorch", "-t", "nvtx"], "functions-trace"),
        (["--pytorch", "autograd-nvtx"], "autograd-nvtx"),
        (["--pytorch", "operators,memory"], "operators,memory"),
        (
            ["--pytorch=autograd-shapes-nvtx,functions-trace"],
            "autograd-shapes-nvtx,functions-trace",
        ),
        (["--pytorch=true"], "functions-trace"),
        (["--pytorch", "true"], "functions-trace"),
        (["--pytorch=none"], None),
        (["--pytorch=false"], None),
        (["--pytorch", "false"], None),
        ([], None),
    ],
)
def test_the_flags_values(flags, stored):
    done = profile(*flags, "sh", "-c", "echo $PYTHONPATH", env={"PYTHONPATH": "mine"})
    assert setting("pytorch") == stored
    assert done.stdout == (f"{BUILD.resolve()}/lib/gpuprof/python:mine\n" if stored else "mine\n")
    assert ("no-pytorch" in diagnostics()) == bool(stored)


@pytest.mark.parametrize("value", ["operator", "", "memory,", "none,memory"])
def test_a_bad_value_is_refused(value):
    assert "--pytorch: " in error_of("profile", f"--pytorch={value}", "true")


@pytest.mark.parametrize("hidden", ["print('mine')", "raise ValueError('mine')", None])
def test_python_starts_as_it_would_without_us(hidden):
    Path("mine").mkdir()
    if hidden:
        Path("mine/sitecustomize.py").write_text(hidden)
    code = "import sys; print(sys.path, sys.modules.get('sitecustomize'), 'torch' in sys.modules)"
    env = {"PYTHONPATH": str(Path("mine").resolve())}
    words = [sys.executable, "-c", code]
    alone = subprocess.run(words, env={**os.environ, **env}, capture_output=True, text=True)
    done = profile("--pytorch", *words, env=env)
    assert done.stdout == alone.stdout
    assert re.sub(r"(?m)^gpuprof: .*\n", "", done.stderr) == alone.stderr
    assert not list(BUILD.glob("lib/gpuprof/python/**/*.pyc"))


def test_a_python_that_skips_the_hooks_is_told():
    for option in ("-I", "-E", "-S"):
        done = profile("-f", "--pytorch", sys.executable, option, "-c", "pass")
        assert "saw no process import torch; python -I, -E and -S" in done.stderr


def test_a_run_that_loads_pytorch_without_the_flag_gets_one_hint():
    library = compile_c("int x;", "libtorch_python.so", "-shared")
    load = f"{sys.executable} -I -c 'import ctypes; ctypes.CDLL(\"{library}\")'"
    twice = ["sh", "-c", f"{load}; {load}; exit 3"]
    assert profile(*twice, status=3).stderr.count("add --pytorch") == 1
    assert not [code for code in diagnostics() if "pytorch" in code]
    assert "--pytorch" not in profile("-f", "--pytorch=none", *twice, status=3).stderr
    assert "--pytorch" not in profile("-f", sys.executable, "-c", "pass").stderr
    assert "missed 2 processes" in profile("-f", "--pytorch", *twice, status=3).stderr


def test_an_unknown_version_gets_steps_and_modules_and_a_warning():
    done = on_stand_in("for _ in torch.Batches(2): train()", "-t", "none")
    assert outline() == "[NFBO][NFBO]N"
    assert names()[2:5] == ["Forward", "Module", "Module.a"]
    assert set(diagnostics()) == {"pytorch-version"} and "PyTorch 0.1" in done.stderr
    assert setting("pytorch_version") == "0.1"


@pytest.mark.parametrize("ending", ["pass", "os._exit(0)", "os.kill(os.getpid(), signal.SIGKILL)"])
def test_the_last_step_ends_with_its_last_call(ending):
    on_stand_in(f"train(); train(); time.sleep(0.05); {ending}", status=None)
    assert outline() == "[FBO][FBO]" and "left-open" not in diagnostics()
    ((_, _, end),) = ranges(where="name = 'step 1'")
    assert sql(f"SELECT * FROM OSRT_API WHERE start >= {end} AND end - start >= 50e6")


def test_a_step_that_is_cut_short_says_so():
    on_stand_in("model(); torch.autograd.backward(); model(lambda: os._exit(0))")
    assert names(where="left_open") == ["step 0", "Forward", "Module"]


def test_python_can_end_a_daemon_thread_within_a_module():
    on_stand_in("""
import threading
class Late:
    def __del__(self, sleep=time.sleep): sleep(0.05)
torch.late, inside = Late(), threading.Event()
def spin(sleep=time.sleep):
    inside.set()
    while True: sleep(0.001)
threading.Thread(target=model, args=[spin], daemon=True).start()
inside.wait()
""")
    assert names(where="left_open") == ["Forward", "Module"]


@pytest.mark.parametrize(("step", "expected"), [(1, "[NFBO]"), (2, "N[NFBO]")])
def test_a_step_is_a_capture_range(step, expected):
    """The loader's end looks like the start of step 2."""
    code = "for _ in range(2):\n  for _ in torch.Batches(2): train()"
    on_stand_in(code, "-p", f"step {step}@PyTorch", "--capture-range-end=stop")
    assert outline() == expected and names(where="name LIKE 'step %'") == [f"step {step}"]


def test_an_optimizer_that_has_died_is_not_waited_for():
    on_stand_in("del optimizer\nfor _ in torch.Batches(3): model(); torch.autograd.backward()")
    assert outline() == "[NFB][NFB][NFB]N"


def test_a_module_made_on_the_fly_does_not_search_the_model_each_time():
    """Reading an object's __dict__ cannot be seen, but comparing its keys can."""
    done = on_stand_in("""
class Key:
    reads = 0
    def __hash__(self): return hash("_modules")
    def __eq__(self, other): Key.reads += 1
class Quiet(torch.Module):
    def __init__(self, **children):
        vars(self)[Key()] = None
        super().__init__(**children)
class Act(torch.Module): pass
unused = Quiet(inner=Act())
model._modules["a"]._modules["unused"] = unused
def forward():
    # The stand-in would call it, and it is only to be searched.
    model._modules["a"] = holder
    Act()()
    del model._modules["a"]
holder = model._modules.pop("a")
for call in (lambda: model(forward), lambda: Act()()):
    before = Key.reads; call(); first = Key.reads
    for _ in range(3): call()
    print(first > before, Key.reads - first)
held = torch.Wrapper(act=Act())
held._modules["act"]()
""")
    assert done.stdout == "True 0\n" * 2
    expected = ["Module", "Module.Act"] * 4 + ["Act"] * 4 + ["Wrapper.act"]
    assert names(where="payload IS NOT NULL") == expected


def test_a_failure_to_examine_pytorch_is_reported_and_the_rest_recorded():
    Path("torch.py").write_text((PROGRAMS / "stand_in/torch.py").read_text() + "empty = None")
    done = profile("--pytorch=memory", sys.executable, "-B", "-c", LOOP + "train()")
    assert "could not make a tensor" in done.stderr and outline() == "[FBO]"
    assert "pytorch-memory" in diagnostics() and "no-pytorch" not in diagnostics()


@pytest.mark.parametrize("python", [fetched("38"), fetched("313t")])
@pytest.mark.parametrize("flags", [[], ["--python-sampling=false"]])
def test_a_python_that_cannot_be_hooked_is_told(python, flags):
    profile("-t", "none", "--pytorch", *flags, python, "-c", LOOP + "train()", env=STAND_IN)
    assert diagnostics().keys() - {"unknown-python"} == {"pytorch-python"}


def test_a_program_that_is_not_python_gets_one_warning():
    profile("-t", "nvtx,osrt", "--pytorch", "true")
    assert set(diagnostics()) == {"no-pytorch"}
    static = compile_c("int main() {}", "static", "-static")
    for flag in ("--pytorch", "--python-sampling", "--python-backtrace"):
        done = profile("-f", "-t", "nvtx,osrt", flag, static)
        assert set(diagnostics()) == {"no-hooks"} and f"-t osrt and {flag} cannot" in done.stderr


@pytest.mark.parametrize("is_asked_for", [False, True])
def test_samples_that_cannot_be_had_are_a_loss_only_if_asked_for(is_asked_for):
    own_pids = ["unshare", "--map-root-user", "--pid", "--fork"]
    if subprocess.run([*own_pids, "true"], capture_output=True).returncode != 0:
        pytest.skip("no pid namespaces")
    flags = ["--python-sampling"] * is_asked_for
    done = on_stand_in("train(); time.sleep(0.3)", *flags, *own_pids)
    assert "no-python-sampling" in diagnostics()
    assert (", incomplete" in done.stderr) == is_asked_for
    assert ("--python-sampling=false" in done.stderr) != is_asked_for


@pytest.mark.parametrize("flags", [[], ["-t", "openmp"]])
def test_exit_does_not_wait_for_the_loaders_lock(flags):
    source = """
#define _GNU_SOURCE
#include <link.h>
#include <pthread.h>
#include <unistd.h>
static _Atomic int is_parked;
int Py_IsInitialized() { return 0; }
int park(struct dl_phdr_info* info, size_t size, void* data) { for (is_parked = 1;;) pause(); }
void* run(void* data) { dl_iterate_phdr(park, 0); return 0; }
int main() {
  pthread_t thread;
  pthread_create(&thread, 0, run, 0);
  while (!is_parked) usleep(1000);
  alarm(10);
}
"""
    profile(*flags, compile_c(source, "parks", "-pthread", "-rdynamic"))


def test_an_installation_has_the_hooks():
    subprocess.run(
        ["cmake", "--install", BUILD, "--prefix", "a b"], check=True, capture_output=True
    )
    words = ["a b/bin/gpuprof", "profile", "-o", "t", "--pytorch", sys.executable, "-c"]
    env = {**os.environ, **STAND_IN}
    subprocess.run([*words, LOOP + "train()"], env=env, check=True, capture_output=True)
    assert outline() == "[FBO]" and Path("a b/lib/gpuprof/python/__pycache__").is_file()
    shutil.rmtree("a b")


@needs_pytorch
def test_steps():
    threads = json.loads(on_pytorch("--pytorch", "loops.py").stdout)
    expected = {
        "by_hand": "[FB][FB]",
        "epochs": "NF[NFBOF][NFBOF]N[NFBOF][NFBOF]N",
        "without_loader": "[FFBO]F[FFBO]F",
        "one_batch": "[NFBO][FBO][FBO]",
        "accumulation": "[NFBNFBO][NFBNFBO][NFB]N(NF)(NF)N",
        "two_optimizers": "[FBOFBO][FBOFBO]",
        "two_loaders": "[NNFBO][NNFBO]N",
        "skipped_update": "[FBO][FB][FBO]",
        "closure": "[OFB][OFB]",
        "left_early": "[NFBO]F",
        "server": "F" * 9,
        "in_hooks": "[NFBOO][NFBOO]N",
        "in_hooks_without_loader": "[FBO][FBO][FBO]",
        "default_device": "[FFBO]",
    }
    assert {case: outline(f"tid = {tid}") for case, tid in threads.items()} == {
        case: text for case, text in expected.items() if case in threads
    }
    assert len(threads) >= len(expected) - 1
    assert names().count("torch.autograd.grad") == 1
    assert "torch.optim.SGD.step" in names() and not names("PyTorch operators")
    assert not sql("SELECT * FROM tensor_memory")


@needs_pytorch
def test_exporting_and_hooks_are_no_forward_passes():
    threads = json.loads(on_pytorch("--pytorch=autograd-nvtx", "elsewhere.py").stdout)
    exported = f"tid = {threads['exported']}"
    assert names(where=exported) == ["torch.compile"] * 2
    assert "aten::linear" not in names("PyTorch operators", exported)
    assert names(where=f"tid = {threads['engine_thread']}") == ["Hardtanh", "torch.optim.SGD.step"]


@needs_pytorch
def test_paths():
    threads = json.loads(on_pytorch("--pytorch", "paths.py").stdout)

    def paths(case, domain="PyTorch"):
        found = names(domain, f"tid = {threads[case]} AND name NOT LIKE 'step %'")
        return " ".join(found).replace("Net.blocks.", "").replace("torch.autograd.", "")

    whole = "Forward Net 0 0.fc 0.act 1 1.fc 1.act Net.Tanh"
    assert paths("shared") == whole + " backward" and paths("side_by_side") == whole
    assert paths("direct") == "Forward 1.fc"
    assert paths("checkpointed") == "Forward Net 1 1.fc 1.act backward 1 1.fc 1.act"
    assert paths("reentrant") == "Forward Net 1 1.fc 1.act backward 1 1.fc 1.act backward"
    assert paths("raising") == "Forward Net 0 0.fc Forward 0.fc"
    assert paths("twins") == "Forward Linear Forward Linear#2"
    assert "freed" in threads
    # Linear makes two nodes, and the product is the root's.
    backward = "PyTorch backward"
    assert paths("shared", backward) == "Net Net.Tanh 1.act 1.fc 1.fc 0.act 0.fc 0.fc"
    assert paths("other_thread", backward) == "0.act 0.fc 0.fc"
    assert re.fullmatch("Net 1.act 1.fc( Net)* 1.fc( Net)+", paths("reentrant", backward))
    flat = ranges(backward)
    assert all(one[2] <= other[1] for one, other in zip(flat, flat[1:], strict=False))
    classes = sql(
        "SELECT DISTINCT payload FROM ranges WHERE domain = 'PyTorch' AND name LIKE '%.fc'"
    )
    assert classes == [('{"class":"Linear"}',)]


@needs_pytorch
def test_nothing_that_the_program_can_see_changes():
    words = [PYTORCH_PYTHON, PROGRAMS / "unchanged.py"]
    alone = subprocess.run(words, env={**os.environ, **ONE_THREAD}, capture_output=True, text=True)
    assert alone.returncode == 0 and "\nTrue " in alone.stdout, alone.stderr
    done = on_pytorch("--pytorch=operators", "unchanged.py")
    assert done.stdout == alone.stdout and done.stdout.endswith("False []\n")

    def own(errors):
        return [re.sub(r"\d+", "", line) for line in errors.splitlines() if "gpuprof: " not in line]

    assert own(done.stderr) == own(alone.stderr)
    assert names().count("Compiled") == 4 and names("PyTorch backward").count("Compiled") == 3
    # The compiler's runs on fake tensors are left out.
    compiling = ranges(where="name = 'torch.compile'")
    operators = ranges("PyTorch operators")
    assert compiling and not any(
        a < start < b for _, a, b in compiling for _, start, _ in operators
    )


def without_floats(value):
    return "" if re.search(r"\d\.|\de[-+]|inf", value) else value


@needs_pytorch
def test_operators_and_memory_are_those_of_torch_profiler():
    on_pytorch("--pytorch=operators", "with_profiler.py")
    events = sorted(
        json.loads(Path("oracle.json").read_text())["traceEvents"], key=lambda e: e.get("ts", 0)
    )
    ((_, start, end),) = ranges(where="name = 'step 0'")
    within = f"BETWEEN {start} AND {end}"
    theirs, ours = Counter(), Counter()
    for event in events:
        if event.get("cat") == "cpu_op":
            args = event["args"] if event["name"].startswith("aten::") else {}
            values = [without_floats(value) for value in args.get("Concrete Inputs", [])]
            theirs[
                event["name"], str([args.get("Input Dims", []), args.get("Input type", []), values])
            ] += 1
    query = (
        f"SELECT name, payload FROM ranges WHERE domain = 'PyTorch operators' AND start {within}"
    )
    for name, payload in sql(query):
        args = json.loads(payload) if payload and name.startswith("aten::") else {}
        ours[
            name,
            str([args.get(key, []) for key in ("Input Dims", "Input type", "Concrete Inputs")]),
        ] += 1
    assert len(theirs) > 50 and ours == theirs

    memory = [(e["args"]["Addr"], e["args"]["Bytes"]) for e in events if e["name"] == "[memory]"]
    recorded = sql(f"SELECT address, bytes FROM tensor_memory WHERE time {within}")
    assert len(memory) > 20 and Counter(recorded) == Counter(memory)
    total = 0
    for size, allocated in sql("SELECT bytes, total_allocated FROM tensor_memory ORDER BY time"):
        total += size
        assert allocated == total


@needs_pytorch
def test_operators_without_shapes_and_memory_alone():
    on_pytorch("--pytorch=autograd-nvtx", "with_profiler.py")
    assert sql("SELECT payload FROM ranges WHERE name = 'aten::convolution'") == [(None,)] * 2
    os.remove("t.sqlite")
    on_pytorch("--pytorch=memory", "with_profiler.py")
    assert sql("SELECT * FROM tensor_memory") and not names("PyTorch operators")
    assert outline() == "[FBO]"


def by_process(describe):
    pids = sql("SELECT pid FROM ranges WHERE domain = 'PyTorch' GROUP BY pid ORDER BY min(start)")
    return [describe(f"pid = {pid}") for (pid,) in pids]


@needs_pytorch
def test_loader_workers_by_fork_and_spawn():
    on_pytorch("--pytorch=memory", "processes.py", "workers")
    assert sorted(by_process(outline)) == ["", "", ("[NFBO]" * 3 + "N") * 2]
    fetches = ["torch.utils.data._utils.fetch._MapDatasetFetcher.fetch", "Tanh"] * 3
    assert by_process(lambda where: names(where=where)).count(fetches) == 2


@needs_pytorch
def test_spawned_processes():
    on_pytorch("--pytorch", "processes.py", "spawn")
    assert by_process(outline) == ["[FBO][FBO]"] * 2


@needs_pytorch
def test_torchrun():
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launcher += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    env = {**ONE_THREAD, "GLOO_SOCKET_IFNAME": "lo"}
    profile("--pytorch", PYTORCH_PYTHON, *launcher, PROGRAMS / "processes.py", "rank", env=env)
    assert by_process(outline) == ["[NFBO][NFBO]N"] * 2
    modules = Counter(names(where="payload IS NOT NULL"))
    assert modules == {f"Sequential{child}": 4 for child in ("", ".0", ".1", ".2")}
