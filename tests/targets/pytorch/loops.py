"""Loops of many shapes, each of which must be cut into the right steps."""

import contextlib

import torch
from support import loader, mlp, run_on_threads, sgd, train
from torch import nn

X = torch.ones(2, 4)


def by_hand():
    model = mlp()
    for _ in range(2):
        model(X).sum().backward()


def epochs():
    model, metric = mlp(), nn.Identity()
    optimizer = sgd(model)
    model(next(iter(loader(1))))
    for _ in range(2):
        for batch in loader(2):
            train(model, optimizer, batch)
            metric(batch)


def without_loader():
    teacher, model = mlp().eval(), mlp()
    optimizer = sgd(model)
    for _ in range(2):
        with torch.no_grad():
            teacher(X)
        train(model.train(), optimizer, X)
        with torch.no_grad():
            model.eval()(X)


def one_batch():
    model = mlp()
    optimizer = sgd(model)
    batch = next(iter(loader(1)))
    for _ in range(3):
        train(model, optimizer, batch)


def accumulation():
    model = mlp()
    optimizer = sgd(model)
    for index, batch in enumerate(loader(5)):
        model(batch).sum().backward()
        if index % 2:
            optimizer.step()
    with torch.no_grad():
        for batch in loader(2):
            model.eval()(batch)


def two_optimizers():
    models = [(model, sgd(model)) for model in (mlp(), mlp())]
    for _ in range(2):
        for model, optimizer in models:
            train(model, optimizer, X)


def two_loaders():
    model = mlp()
    optimizer = sgd(model)
    for first, second in zip(loader(2), loader(2)):  # noqa: B905
        train(model, optimizer, first + second)


def skipped_update():
    model = mlp()
    optimizer, scaler = sgd(model), torch.amp.GradScaler("cpu")
    for factor in (1, float("inf"), 1):
        optimizer.zero_grad()
        scaler.scale(model(X).sum() * factor).backward()
        scaler.step(optimizer)
        scaler.update()


def closure():
    model = mlp()
    optimizer = sgd(model)
    for _ in range(2):
        optimizer.step(lambda: model(X).sum().backward())


def left_early():
    model = mlp()
    optimizer = sgd(model)
    for batch in loader(3):
        train(model, optimizer, batch)
        break
    with torch.no_grad():
        model(X)


def server():
    model = mlp()
    for mode in (torch.no_grad, torch.inference_mode, contextlib.nullcontext):
        for _ in range(3):
            with mode():
                model(X)


def in_hooks():
    """Each parameter is updated as soon as it has its gradient. The clip is no forward pass."""
    model, clip = nn.Linear(4, 4), nn.Hardtanh()
    optimizers = {p: torch.optim.SGD([p], lr=0.01) for p in model.parameters()}
    for parameter in optimizers:
        parameter.register_hook(clip)
        parameter.register_post_accumulate_grad_hook(lambda p: optimizers[p].step())
    for batch in loader(2):
        model(batch).sum().backward()


def in_hooks_without_loader():
    model = nn.Linear(4, 4, bias=False)
    optimizer = sgd(model)
    model.weight.register_post_accumulate_grad_hook(lambda _: optimizer.step())
    for _ in range(3):
        model(X).sum().backward()


def default_device():
    model = mlp()
    optimizer = sgd(model)
    with torch.device("cpu"):
        torch.autograd.grad(model(X).sum(), model.parameters())
        torch.autograd.backward(model(X).sum())
    optimizer.step()


cases = [by_hand, epochs, without_loader, one_batch, accumulation, two_optimizers, two_loaders]
scaled = [skipped_update] if hasattr(torch.amp, "GradScaler") else []
cases += [in_hooks, in_hooks_without_loader, default_device]
run_on_threads(*cases, *scaled, closure, left_early, server)
