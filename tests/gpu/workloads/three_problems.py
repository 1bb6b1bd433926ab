"""usage: three_problems.py [WORKERS]

A training loop with a slow module, a slow loader and a sleeping logger, and no ranges of its own.
"""

import sys
import time

import torch
from torch import nn
from torch_support import DEVICE

SECONDS = 0.02


class Data(torch.utils.data.Dataset):  # type: ignore[misc]
    def __len__(self) -> int:
        return 30

    def __getitem__(self, index: int) -> torch.Tensor:
        total, until = 0, time.perf_counter() + SECONDS * (4 if sys.argv[1:] else 1)
        while time.perf_counter() < until:
            total += sum(range(10_000))  # the loader's line
        return torch.full((64, 256), float(total % 7))


class Smoothing(nn.Module):  # type: ignore[misc]
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        until = time.perf_counter() + SECONDS
        with torch.no_grad():
            while time.perf_counter() < until:
                x.mul(1.0)
        return x


class Net(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.embed, self.smooth, self.head = nn.Linear(256, 64), Smoothing(), nn.Linear(64, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.head(self.smooth(self.embed(x)))


def log(loss: torch.Tensor) -> None:
    time.sleep(SECONDS)  # the logger's line


model = Net().to(DEVICE)
optimizer = torch.optim.SGD(model.parameters(), lr=1e-6)
workers = int(sys.argv[1]) if sys.argv[1:] else 0
for batch in torch.utils.data.DataLoader(Data(), num_workers=workers):
    optimizer.zero_grad()
    loss = model(batch.to(DEVICE)).mean()
    loss.backward()
    optimizer.step()
    log(loss)
