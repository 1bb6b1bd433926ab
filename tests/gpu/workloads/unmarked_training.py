"""A training loop with no ranges of its own, for --pytorch."""

import sys

import torch
from torch import nn

if sys.argv[1:] == ["import"]:
    # A child can use the GPU only if nothing has started CUDA before the fork.
    child = torch.multiprocessing.get_context("fork").Process(
        target=lambda: torch.ones(1, device="cuda").item()
    )
    child.start()
    child.join()
    sys.exit(child.exitcode)

device = "cuda" if torch.cuda.is_available() else "cpu"
model = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 8)).to(device)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for batch in torch.utils.data.DataLoader(torch.ones(96, 64), batch_size=32, num_workers=1):
    optimizer.zero_grad()
    model(batch.to(device)).sum().backward()
    optimizer.step()
if device == "cuda":
    print(f"peak={torch.cuda.max_memory_allocated()}\nreserved={torch.cuda.max_memory_reserved()}")
