"""Runs a step within torch.profiler, whose trace is the oracle for ours."""

import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(2, 4, 3, stride=2, padding=1, groups=2)
        self.up = nn.ConvTranspose2d(4, 4, 2)
        self.head = nn.Linear(4, 4, dtype=torch.bfloat16)

    def forward(self, x):
        x = self.up(self.conv(x))
        x = nn.functional.scaled_dot_product_attention(x, x, x, is_causal=True)
        x = torch.cat([x, x]).view(1, 1, 1, 2, 2, -1, 4)[..., torch.tensor([0, 1]), :]
        return self.head(x.bfloat16())


model = Net()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, foreach=True)
x = torch.randn(1, 2, 6, 6)
with torch.profiler.profile(
    activities=[torch.profiler.ProfilerActivity.CPU], record_shapes=True, profile_memory=True
) as profile:
    model(x).sum().backward()
    optimizer.step()
profile.export_chrome_trace("oracle.json")
