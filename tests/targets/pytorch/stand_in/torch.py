"""The outline of PyTorch, with its ways of calling, for the tests that must be quick."""

import functools
from types import SimpleNamespace as Names

__version__ = "0.1"
float64 = None


def empty(*args, **kwargs):
    return None


class Module:
    def __init__(self, **children):
        self._modules = children

    def __setattr__(self, name, value):
        vars(self)[name] = value

    def __getattr__(self, name):
        raise AttributeError(name)

    def __setstate__(self, state):
        vars(self).update(state)

    def __call__(self, *args):
        return self._call_impl(*args)

    def _call_impl(self, action=None):
        for child in self._modules.values():
            child()
        return action and action()


class Wrapper(Module):
    pass


class Batches:
    def __init__(self, count):
        self.left = iter(range(count))

    def __iter__(self):
        return self

    def __next__(self):
        return next(self.left)


class Optimizer:
    def __init__(self):
        self._patch_step_function()

    def _patch_step_function(self):
        step = type(self).step
        type(self).step = functools.wraps(step)(lambda *args: step(*args))

    def step(self):
        pass


def class_with(method):
    return type("Stub", (), {method: lambda self: None})


nn = Names(Module=Module, DataParallel=Wrapper)
nn.parallel = Names(DistributedDataParallel=Wrapper)
fetch = Names(_MapDatasetFetcher=class_with("fetch"), _IterableDatasetFetcher=class_with("fetch"))
utils = Names(data=Names(dataloader=Names(_BaseDataLoaderIter=Batches), _utils=Names(fetch=fetch)))
autograd = Names(backward=lambda: None, grad=lambda: None)
amp = Names(GradScaler=class_with("step"))
optim = Names(Optimizer=Optimizer)
