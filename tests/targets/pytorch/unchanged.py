"""Prints what hooks could change. It must be the same with and without them."""

import copy
import pickle
import sys
import traceback

import torch
from support import loader, mlp, sgd, train
from torch import nn

torch.manual_seed(0)
x = torch.randn(2, 4)
model = nn.Sequential(mlp(), nn.Dropout(), nn.BatchNorm1d(4))
optimizer = torch.optim.Adam(model.parameters())
for batch in loader(3, shuffle=True):
    train(model, optimizer, batch * x)
print([value.tolist() for value in model.state_dict().values()], torch.rand(1).item())
print(sorted(vars(model)), sorted(vars(copy.deepcopy(model))), sorted(vars(optimizer)))
print(len(pickle.dumps(model)), pickle.loads(pickle.dumps(model)).eval()(x).tolist())
print(torch.fx.symbolic_trace(mlp()).code, torch.export.export(mlp(), (x,)).graph)
if hasattr(torch.jit, "script"):
    print(torch.jit.script(mlp()).code, torch.jit.trace(mlp(), x).code)

try:
    model(torch.ones(3))
except RuntimeError:
    print(traceback.format_exc())

with torch.no_grad(), torch.profiler.profile(profile_memory=True) as profile:
    nn.TransformerEncoderLayer(4, 2, 4, batch_first=True).eval()(x[None])
names = sorted(event.name for event in profile.events() if event.name != "[memory]")
print("aten::_transformer_encoder_layer_fwd" in names, names)


class Custom(nn.Linear):
    """Dynamo traces through PyTorch's own __call__ for such a class."""

    def __call__(self, x):
        return super().__call__(x)


def backend(graph, inputs):
    print(graph.code)
    return torch._dynamo.backends.registry.lookup_backend("aot_eager")(graph, inputs)


class Compiled(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.head = mlp(), Custom(4, 4)
        self.body.register_forward_hook(lambda module, inputs, output: output + 1)

    def forward(self, x):
        return self.head(self.body(x))


compiled = torch.compile(Compiled(), fullgraph=True, backend=backend)
optimizer = sgd(compiled)
for _ in range(3):
    train(compiled, optimizer, x)
print(compiled(x).tolist())

model = mlp()
optimizer = sgd(model)
whole_step = torch.compile(train, backend=backend)
for _ in range(3):
    whole_step(model, optimizer, x)
counters = torch._dynamo.utils.counters
print(counters["stats"], counters["frames"], sum(counters["graph_break"].values()))
print(torch.cuda.is_initialized(), [name for name in sys.modules if "gpuprof" in name])
