"""usage: processes.py workers|spawn|rank"""

import os
import sys
import threading

import torch
from support import loader, mlp, sgd, train
from torch import nn


class Transformed(torch.utils.data.Dataset):
    transform = nn.Tanh()

    def __len__(self):
        return 3

    def __getitem__(self, index):
        return self.transform(torch.ones(4))


def allocate(done):
    while not done.is_set():
        torch.empty(8)


def workers():
    # A fork must not catch the allocator's profiling at a bad moment.
    done = threading.Event()
    thread = threading.Thread(target=allocate, args=[done])
    thread.start()
    data = torch.utils.data.DataLoader(Transformed(), num_workers=1, multiprocessing_context="fork")
    forked = iter(data)
    done.set()
    thread.join()
    model = mlp()
    optimizer = sgd(model)
    for batch in forked:
        train(model, optimizer, batch)
    data.multiprocessing_context = "spawn"
    for batch in data:
        train(model, optimizer, batch)


def spawned(rank):
    model = mlp()
    optimizer = sgd(model)
    for _ in range(2):
        train(model, optimizer, torch.ones(4))


def rank():
    torch.distributed.init_process_group("gloo")
    model = nn.parallel.DistributedDataParallel(mlp())
    optimizer = sgd(model)
    for batch in loader(2):
        train(model, optimizer, batch)
    torch.distributed.barrier()
    # Gloo can abort as it shuts down.
    os._exit(0)


if __name__ == "__main__":
    if sys.argv[1] == "spawn":
        torch.multiprocessing.spawn(spawned, nprocs=2)
    else:
        {"workers": workers, "rank": rank}[sys.argv[1]]()
