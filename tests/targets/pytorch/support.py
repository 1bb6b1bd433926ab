"""What the programs in this folder share."""

import json
import threading

import torch
from torch import nn


def mlp():
    return nn.Sequential(nn.Linear(4, 4), nn.ReLU(inplace=True), nn.Linear(4, 4))


def sgd(model):
    return torch.optim.SGD(model.parameters(), lr=0.01)


def loader(batches, **options):
    return torch.utils.data.DataLoader(torch.ones(2 * batches, 4), batch_size=2, **options)


def train(model, optimizer, batch):
    optimizer.zero_grad()
    model(batch).sum().backward()
    optimizer.step()


def run_on_threads(*cases):
    """Runs each on a thread of its own, one after the other, and prints the threads' ids."""
    threads = {}

    def run(case):
        case()
        threads[case.__name__] = threading.get_native_id()

    for case in cases:
        thread = threading.Thread(target=run, args=[case])
        thread.start()
        thread.join()
    print(json.dumps(threads))
