"""usage: counted_flops.py resnet|transformer|convolutions counter|run|profiler

One training step. `counter` prints its FLOPs by torch.utils.flop_counter, and `profiler` writes
profiler.json.
"""

import sys

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode
from torch_support import DEVICE, HAS_GPU


def make(name: str) -> tuple[nn.Module, torch.Tensor]:
    if name == "resnet":
        import torchvision

        return torchvision.models.resnet18(), torch.randn(2, 3, 64, 64)
    if name == "transformer":
        layer = nn.TransformerEncoderLayer(64, 4, 128, dropout=0.0, batch_first=True)
        return nn.TransformerEncoder(layer, 2), torch.randn(2, 24, 64)
    layers = [nn.Conv2d(4, 8, 3, 2, 1), nn.Conv2d(8, 8, (3, 1), dilation=2)]
    layers += [nn.ConvTranspose2d(8, 6, 3, 2, 1, 1), nn.Flatten(2), nn.Conv1d(6, 2, 5, 3)]
    return nn.Sequential(*layers), torch.randn(3, 4, 21, 18)


model, inputs = (each.to(DEVICE) for each in make(sys.argv[1]))


def step() -> None:
    # flop_counter has no formula for the CPU's fused attention.
    with sdpa_kernel([SDPBackend.EFFICIENT_ATTENTION] * HAS_GPU + [SDPBackend.MATH]):
        model(inputs).sum().backward()


if sys.argv[2] == "counter":
    with FlopCounterMode(display=False) as counter:
        step()
    print(f"flops={counter.get_total_flops()}")
elif sys.argv[2] == "profiler":
    with torch.profiler.profile(record_shapes=True) as profiler:
        step()
    profiler.export_chrome_trace("profiler.json")
else:
    step()
