"""Jobs made from a real rank, and two real pipeline-parallel jobs."""

import re
import subprocess
import sys

import pyarrow.parquet
import pytest
from harness import report
from kit import KIT, needs_kit, unpack
from made_up_jobs import KERNELS, analyze, details, save_rank, straggler
from pytest import approx
from pytorch_trace import PytorchTrace

pytestmark = needs_kit


def make_ranks(folder, *flags):
    """Gives the job's true length."""
    words = [
        KIT / "tools/make-ranks",
        KIT / "corpus/kineto/hta-nccl-resnet.json.gz",
        folder,
        "32",
        *flags,
    ]
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True, check=True)
    return 1e6 * float(re.search(r"([\d.]+) ms", done.stdout)[1])


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.full)


@pytest.mark.parametrize(
    ("ranks", "flags"),
    [
        ([5], "--factor 1.03"),
        slow([5], ""),
        slow([5, 20], ""),
        slow(list(range(8, 16)), ""),
        slow([5], "--late --skew 50"),
        slow([6], "--late --skew 50 --seed 2"),
        slow([5], "--groups"),
    ],
)
def test_the_right_ranks_and_what_they_cost(ranks, flags):
    healthy = make_ranks("healthy", *flags.split())
    slowed = make_ranks("slowed", *flags.split(), "--slow", *map(str, ranks))
    assert not straggler(analyze("healthy"))
    found = straggler(analyze("slowed"))
    assert found["ranks"] == ranks and found["hosts"] == ["node1"] * (len(ranks) == 8)
    assert found["saving_ns"] == approx(slowed - healthy, rel=0.1)


def convert(name, has_details):
    """The steps, which were sampled, come one after another. Each operation is one kernel."""
    rows = pyarrow.parquet.read_table(KIT / f"corpus/stragglers/{name}.parquet").to_pylist()
    places = {(row["stage"], row["dp_rank"]): row["rank"] for row in rows}
    steps, now = {}, 0
    for step in sorted({row["step"] for row in rows}):
        length = 1e6 * max(row["start_ts"] + row["duration"] for row in rows if row["step"] == step)
        steps[step], now = (now, length), now + length + 100
    for (stage, replica), rank in places.items():
        chain = [places[key] for key in sorted(places) if key[1] == replica]
        peers = [places[key] for key in sorted(places) if key[0] == stage]
        collectives = {
            "params-all-gather": ("_allgather_base", f"data{stage}", peers),
            "grads-reduce-scatter": ("_reduce_scatter_base", f"data{stage}", peers),
            # The other ranks of its tensor group were not recorded.
            "layernorm-grads-all-reduce": ("allreduce", f"tensor{rank}", [rank]),
            "embedding-grads-all-reduce": (
                "allreduce",
                f"embedding{replica}",
                [chain[0], chain[-1]],
            ),
            "optimizer-clip-main-grad": ("allreduce", "all", sorted(places.values())),
        }
        streams = [
            "",
            "clip",
            "layernorm",
            "embedding",
            "params",
            "grads-reduce",
            "forward-send",
            "forward-recv",
            "backward-send",
            "backward-recv",
        ]
        trace = PytorchTrace(device=rank % 8)
        for step, (start, length) in steps.items():
            trace.add("user_annotation", f"ProfilerStep#{step}", start - 50, length + 50)
        for row in rows:
            kind, start = row["optype"], steps[row["step"]][0] + 1e6 * row["start_ts"]
            if row["rank"] != rank or kind == "gc":
                continue
            operation = kind.partition("-")[2]
            if operation in ("send", "recv"):
                peer = chain[stage + (1 if kind in ("forward-send", "backward-recv") else -1)]
                args = details(operation, f"pipe{replica}", chain, peer=peer)
            else:
                args = details(*collectives[kind]) if kind in collectives else {}
            trace.call("cudaLaunchKernel", start - 10, 1)
            stream = 7 + max(i for i, word in enumerate(streams) if word in kind)
            kernel = KERNELS[args["Collective name"]] if args else kind
            trace.on_gpu(
                "kernel",
                kernel,
                start,
                1e6 * row["duration"],
                stream,
                **(args if has_details else {}),
            )
        save_rank(trace, name, rank, 0, f"node{rank // 8}")
    return name


@pytest.mark.parametrize("has_details", [True, False])
@pytest.mark.parametrize(
    ("name", "ranks", "slowdown"), [("slow-rank", [0], 1.97), ("heavy-stage", [6, 7], 1.18)]
)
def test_real_jobs_agree_with_their_authors(name, ranks, slowdown, has_details):
    diagnosis = analyze(convert(name, has_details))
    found = diagnosis["findings"][0]
    assert (found["id"], found["ranks"]) == ("straggler", ranks)
    assert found["slowdown"] == approx(slowdown, rel=0.1)
    assert found["stages"] == [3] * (name == "heavy-stage")
    replay = diagnosis["job"]["replay"]
    assert replay["replayed_ns"] == approx(replay["measured_ns"], rel=0.02)


def test_who_waits_for_whom_on_two_real_gpus():
    rows = [
        row for row in report("collectives", unpack("nccl-2gpu-before-2026.2")) if row["GPU"] == 0
    ]
    assert sum(row["Waiting (ns)"] for row in rows) == approx(11.4e6, abs=0.05e6)
    assert max(rows, key=lambda row: row["Count"])["Waits Most For"] == 1
