"""Code that runs where it must not be taken for a forward pass."""

import threading

import torch
from support import mlp, run_on_threads, sgd
from torch import nn

X = torch.ones(2, 4)


def exported():
    torch.export.export(mlp(), (X,)).run_decompositions()


def engine_thread():
    """As on a GPU, the hooks run on a thread that is in no call of backward()."""
    model, clip = nn.Linear(4, 4, bias=False), nn.Hardtanh()
    optimizer = sgd(model)
    model.weight.register_hook(clip)
    model.weight.register_post_accumulate_grad_hook(lambda _: optimizer.step())
    losses = []
    thread = threading.Thread(target=lambda: losses.append(model(X).sum()))
    thread.start()
    thread.join()
    engine = torch.autograd.Variable._execution_engine
    engine.run_backward(tuple(losses), (torch.ones(()),), False, False, (), True, True)


run_on_threads(exported, engine_thread)
