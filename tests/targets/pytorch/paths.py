"""Modules that are called in every way but the plain one."""

import contextlib
import copy
import gc
import threading
import weakref

import torch
from support import run_on_threads
from torch import nn
from torch.utils.checkpoint import checkpoint

X = torch.ones(2, 4, requires_grad=True)


class Block(nn.Module):
    def __init__(self, act):
        super().__init__()
        self.fc, self.act = nn.Linear(4, 4), act

    def forward(self, x):
        return self.act(self.fc(x))


class Net(nn.Module):
    def __init__(self, reentrant=None):
        super().__init__()
        shared = nn.ReLU(inplace=True)
        self.blocks = nn.ModuleList([Block(shared), Block(shared)])
        self.reentrant = reentrant

    def forward(self, x):
        if self.reentrant is not None:
            return checkpoint(self.blocks[1], x, use_reentrant=self.reentrant)
        for block in self.blocks:
            x = block(x)
        return nn.Tanh()(x) * 2


def shared():
    Net()(X).sum().backward()


def direct():
    model = copy.deepcopy(Net())
    model.blocks[1].fc(X)


def checkpointed():
    Net(reentrant=False)(X).sum().backward()


def reentrant():
    Net(reentrant=True)(X).sum().backward()


def raising():
    model = Net()
    with contextlib.suppress(RuntimeError):
        model(torch.ones(3))
    model.blocks[0].fc(X)


def twins():
    for model in [nn.Linear(4, 4), nn.Linear(4, 4)]:
        model(X)


def freed():
    gc.disable()
    model = Net()
    model.blocks[0].fc(X)
    references = [weakref.ref(module) for module in model.modules()]
    del model
    assert not any(reference() for reference in references)
    gc.enable()


def other_thread():
    """As on a GPU, the backward pass is not on the thread of the forward one."""
    model, losses = Net(), []
    thread = threading.Thread(target=lambda: losses.append(model.blocks[0](X).sum()))
    thread.start()
    thread.join()
    losses[0].backward()


def side_by_side():
    """Both threads are within the model at once."""
    barrier = threading.Barrier(2)
    model = Net()
    model.blocks[0].register_forward_hook(lambda *_: (barrier.wait(), None)[1])
    thread = threading.Thread(target=model, args=[X])
    thread.start()
    model(X)
    thread.join()


cases = [shared, direct, checkpointed, reentrant, raising, twins, freed, other_thread, side_by_side]
run_on_threads(*(step for case in cases for step in (case, gc.collect)))
