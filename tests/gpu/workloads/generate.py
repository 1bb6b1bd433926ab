"""usage: generate.py MODEL run|profiler

Generates text with a model of the hub, or with `untrained`, with distilgpt2's shapes. `profiler`
prints lm_head's percentage of the model's time by torch.profiler: on the GPU if there is one.
"""

import sys
from typing import Any

import torch
import transformers
from torch_support import DEVICE, HAS_GPU, torch_profiler

if sys.argv[1] == "untrained":
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=6))
else:
    model = transformers.AutoModelForCausalLM.from_pretrained(sys.argv[1])
model.to(DEVICE).eval()
# Weights are mapped from their file, and the first use of each page would count for its module.
for parameter in model.parameters():
    parameter.data = parameter.data.clone()


def generate() -> None:
    prompt = torch.tensor([[464, 3139, 286, 4881, 318]], device=DEVICE)
    model.generate(prompt, min_new_tokens=100, max_new_tokens=100, pad_token_id=0)


def mark(module: torch.nn.Module, name: str) -> None:
    forward = module.forward

    def marked(*args: Any, **options: Any) -> Any:
        with torch.profiler.record_function(name):
            return forward(*args, **options)

    module.forward = marked


if sys.argv[2] == "profiler":
    mark(model.transformer, "body")
    mark(model.lm_head, "head")
    with torch_profiler() as profiler:
        generate()
    times = {"body": 0.0, "head": 0.0}
    for event in profiler.events():
        if event.name in times and event.device_type == torch.autograd.DeviceType.CPU:
            times[event.name] += event.device_time_total if HAS_GPU else event.cpu_time_total
    print(f"percent={100 * times['head'] / sum(times.values())}")
else:
    generate()
