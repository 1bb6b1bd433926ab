"""Plays a job's ranks against each other, and writes a PyTorch trace for each. Times are in us.

A rank's host launches all that it can, and waits for the GPU at each `pause` and each step's end.
"""

import collections
import json
import random
from pathlib import Path

from harness import gpuprof
from pytorch_trace import PytorchTrace

MS = 1000
YEAR_2024 = 1_704_067_200 * 10**9
KERNELS = {
    "allreduce": "ncclDevKernel_AllReduce_Sum_f32_RING_LL",
    "_allgather_base": "ncclDevKernel_AllGather_RING_LL",
    "_reduce_scatter_base": "ncclDevKernel_ReduceScatter_Sum_f32_RING_LL",
    "send": "ncclDevKernel_SendRecv",
    "recv": "ncclDevKernel_SendRecv",
}


def details(operation, group, members, floats=1000, peer=None):
    """The arguments that PyTorch gives a communication kernel."""
    args = {"Collective name": operation, "In msg nelems": floats, "dtype": "Float"}
    args |= {"Process Group Name": str(group), "Process Group Ranks": str(list(members))}
    side = (
        {"Dst Rank" if operation == "send" else "Src Rank": list(members).index(peer or 0)}
        if peer is not None
        else {}
    )
    return args | {"Group size": len(members)} | side


def save_rank(trace, folder, rank, world, host):
    header = {"schemaVersion": 1, "baseTimeNanoseconds": YEAR_2024, "host_name": host}
    header["distributedInfo"] = {"rank": rank, "world_size": world}
    Path(folder).mkdir(exist_ok=True)
    Path(folder, f"rank{rank}.json").write_text(json.dumps(header | {"traceEvents": trace.events}))


class Rank:
    """`compute`, `start` and `pause` take effect at once. Programs yield what they wait for."""

    def __init__(self, job, number):
        self.job, self.number = job, number
        self.trace = PytorchTrace(device=number % 8)
        self.host = self.gpu = 0
        self.last_in_stream = {}
        self.counts = collections.Counter()

    def launch(self):
        self.trace.call("cudaLaunchKernel", self.host, 1)
        self.host += 2
        self.gpu = max(self.gpu, self.host)

    def compute(self, length, blocks=100):
        self.launch()
        length *= self.job.random.gauss(1, self.job.jitter)
        self.trace.on_gpu(
            "kernel", "gemm", self.gpu, length, grid=[round(blocks), 1, 1], block=[128, 1, 1]
        )
        self.gpu += length

    def start(self, length, members, group=0, operation="allreduce", peer=None, floats=1000):
        self.launch()
        ends = (self.number, peer) if operation == "send" else (peer, self.number)
        channel = (group, *ends) if peer is not None else (group,)
        stream = 20 + list(dict.fromkeys([*self.last_in_stream, channel])).index(channel)
        self.counts[channel] += 1
        args = (
            details(operation, group, members, floats, peer) if self.job.source != "kernels" else {}
        )
        if self.job.source == "sequence":
            args["Seq"] = self.counts[channel]
        event = self.trace.on_gpu("kernel", KERNELS[operation], 0, 0, stream, **args)
        part = {"event": event, "ready": self.gpu, "after": self.last_in_stream.get(channel)}
        self.last_in_stream[channel] = part
        key = (channel, self.counts[channel])
        self.job.open.setdefault(key, (2 if peer is not None else len(members), length, []))[
            2
        ].append(part)
        return part

    def drain(self):
        self.trace.call("cudaStreamSynchronize", self.host, max(self.gpu - self.host, 1))
        self.host = self.gpu = max(self.gpu, self.host + 1)

    def pause(self, length, name=None):
        self.drain()
        if name:
            self.trace.add("user_annotation", name, self.host, length)
        self.host += length


class Job:
    """`step(rank, number)` is a generator. `source` is "pytorch", "sequence" or "kernels"."""

    def __init__(self, ranks, step, steps=6, source="pytorch", jitter=0.005):
        self.source, self.jitter = source, jitter
        self.random = random.Random(1)
        self.open = {}
        self.ranks = [Rank(self, number) for number in range(ranks)]
        waits = {rank: (self.program(rank, step, steps), {"end": 0}) for rank in self.ranks}
        while waits:
            self.finish_collectives()
            ready = [rank for rank, (_, part) in waits.items() if "end" in part]
            assert ready, "the job hangs"
            for rank in ready:
                program, part = waits.pop(rank)
                rank.gpu = max(rank.gpu, part["end"])
                if part := next(program, None):
                    waits[rank] = program, part
        self.finish_collectives()
        self.length = max(rank.gpu for rank in self.ranks)

    @staticmethod
    def program(rank, step, steps):
        for number in range(steps):
            began = rank.host
            yield from step(rank, number)
            rank.drain()
            rank.trace.add("user_annotation", f"ProfilerStep#{number}", began, rank.host - began)

    def finish_collectives(self):
        for key, (size, length, parts) in list(self.open.items()):
            earlier = [part["after"] or {"end": 0} for part in parts]
            if len(parts) < size or not all("end" in part for part in earlier):
                continue
            starts = [
                max(part["ready"], one["end"]) for part, one in zip(parts, earlier, strict=True)
            ]
            for part, start in zip(parts, starts, strict=True):
                part["end"] = max(starts) + length + self.random.uniform(0, 10)
                part["event"]["ts"] += start
                part["event"]["dur"] = part["end"] - start
            del self.open[key]

    def save(
        self,
        folder="job",
        per_host=4,
        offset=lambda host: 0,
        drift=lambda host: 0,
        since=lambda rank: 0,
    ):
        """Each host's clock is off by `offset`, and a rank's recording starts at `since`."""
        for rank in self.ranks:
            host = rank.number // per_host
            zero = min(event["ts"] for event in rank.trace.events)
            trace = PytorchTrace()
            for event in rank.trace.events:
                if event["ts"] - zero >= since(rank.number):
                    start = event["ts"] + offset(host) + drift(host) * (event["ts"] - zero)
                    length = event["dur"] * (1 + drift(host))
                    trace.events.append(event | {"ts": round(start, 3), "dur": round(length, 3)})
            save_rank(trace, folder, rank.number, len(self.ranks), f"node{host}")
        return folder


def data_parallel(
    ranks=8,
    pace=lambda rank, step: 1,
    work=lambda rank, step: 1,
    before=lambda rank, step: None,
    **options,
):
    """As PyTorch's DDP: each bucket of gradients is reduced while the next is computed."""

    def step(rank, number):
        before(rank, number)
        load = work(rank.number, number)
        length = 10 * MS * load * pace(rank.number, number)
        rank.compute(2 * length, 200 * load)
        for bucket in range(4):
            rank.compute(length, 100 * load)
            last = rank.start(3 * MS, range(ranks), floats=1000 + bucket)
        yield last
        rank.compute(length / 5, 20 * load)

    return Job(ranks, step, **options)


def tensor_parallel(pace=lambda rank, step: 1, before=lambda rank, step: None, **options):
    """Four hosts of four ranks. Each layer is reduced within a host, and each step across them."""

    def step(rank, number):
        before(rank, number)
        host, place = divmod(rank.number, 4)
        for _ in range(6):
            rank.compute(5 * MS * pace(rank.number, number))
            yield rank.start(400, range(4 * host, 4 * host + 4), f"tensor{host}")
        yield rank.start(4 * MS, range(place, 16, 4), f"data{place}")

    return Job(16, step, **options)


def pipeline(stages=4, replicas=2, pace=lambda rank: 1, work=lambda stage: 1, **options):
    """All microbatches go forward, and then all go back. A stage's replicas have ranks in a row."""

    def step(rank, _):
        stage, replica = divmod(rank.number, replicas)
        chain = range(replica, stages * replicas, replicas)
        for direction, length in ((1, 10 * MS), (-1, 20 * MS)):
            for _ in range(6):
                source, target = (
                    rank.number - direction * replicas,
                    rank.number + direction * replicas,
                )
                if source in chain:
                    yield rank.start(300, chain, f"pipe{replica}", "recv", source)
                rank.compute(length * work(stage) * pace(rank.number), 100 * work(stage))
                if target in chain:
                    yield rank.start(300, chain, f"pipe{replica}", "send", target)
        peers = range(stage * replicas, (stage + 1) * replicas)
        yield rank.start(2 * MS, peers, f"stage{stage}", "_reduce_scatter_base")
        yield rank.start(100, range(stages * replicas), "all")
        rank.compute(2 * MS)

    return Job(stages * replicas, step, **options)


def edit_events(paths, change):
    for path in paths:
        data = json.loads(Path(path).read_text())
        Path(path).write_text(json.dumps(data | {"traceEvents": change(data["traceEvents"])}))


def analyze(*words):
    return json.loads(gpuprof("analyze", "-f", "json", *words).stdout)


def straggler(diagnosis):
    return next((found for found in diagnosis["findings"] if found["id"] == "straggler"), None)
