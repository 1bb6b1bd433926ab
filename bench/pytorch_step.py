"""usage: pytorch_step.py REQUESTS REPLIES [profiled]

For each line on the pipe REQUESTS, trains for that many steps, and replies with the seconds of
one. The tensors are tiny, so that the step is all the host's time, as when it feeds a GPU.
"""

import contextlib
import itertools
import sys
import time

import torch
from torch import nn

torch.set_num_threads(1)
layers = [nn.TransformerEncoderLayer(16, 2, 32, batch_first=True) for _ in range(4)]
model = nn.Sequential(nn.Embedding(32, 16), *layers, nn.Linear(16, 32))
optimizer = torch.optim.AdamW(model.parameters(), foreach=True)
loader = torch.utils.data.DataLoader(torch.randint(32, (100_000, 8)), batch_size=2)
batches = iter(loader)


def train(steps: int) -> float:
    start = time.perf_counter()
    for batch in itertools.islice(batches, steps):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(batch).flatten(0, 1), batch.flatten()).backward()
        optimizer.step()
    return (time.perf_counter() - start) / steps


with open(sys.argv[1]) as requests, open(sys.argv[2], "w") as replies:
    for line in requests:
        # Starting and stopping torch.profiler take far longer than its steps, and are not counted.
        with torch.profiler.profile(with_stack=True) if sys.argv[3:] else contextlib.nullcontext():
            train(1)
            seconds = train(int(line))
        print(seconds, file=replies, flush=True)
