"""Answers 300 requests with a model. Every 50th sleeps in one function."""

import time

import torch
from torch_support import DEVICE

model = torch.nn.Linear(256, 256).to(DEVICE)


def reload_settings() -> None:
    time.sleep(0.1)


class Service(torch.nn.Module):  # type: ignore[misc]
    def forward(self, number: int) -> float:
        if number % 50 == 0:
            reload_settings()
        return float(model(torch.ones(64, 256, device=DEVICE)).sum())


service = Service()
with torch.no_grad():
    for number in range(1, 301):
        service(number)
