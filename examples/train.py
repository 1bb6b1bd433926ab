"""A PyTorch training loop with loader workers and NVTX ranges. It uses the GPU if there is one.

gpuprof profile -o train python examples/train.py
gpuprof regions --fold-numbers --top-kernels 2 train.sqlite
"""

import torch
from torch.cuda import nvtx

STEPS = 20
BATCH = 256


def load(samples: list[tuple[torch.Tensor, ...]]) -> tuple[torch.Tensor, torch.Tensor]:
    """Stands in for reading and decoding a batch. It runs in the loader's workers."""
    with nvtx.range("load"):
        return torch.randn(len(samples), 1024), torch.stack([label for (label,) in samples])


def main() -> None:
    torch.manual_seed(0)
    has_gpu = torch.cuda.is_available()
    device = torch.device("cuda" if has_gpu else "cpu")
    layers = [torch.nn.Linear(1024, 2048), torch.nn.GELU(), torch.nn.Linear(2048, 10)]
    model = torch.nn.Sequential(*layers).to(device)
    optimizer = torch.optim.AdamW(model.parameters())
    dataset = torch.utils.data.TensorDataset(torch.randint(10, (STEPS * BATCH,)))
    loader = torch.utils.data.DataLoader(
        dataset, BATCH, collate_fn=load, num_workers=2, pin_memory=has_gpu
    )
    batches = iter(loader)
    for step in range(STEPS):
        with nvtx.range(f"step {step}"):
            with nvtx.range("data"):
                inputs, labels = (part.to(device, non_blocking=True) for part in next(batches))
            with nvtx.range("forward"):
                loss = torch.nn.functional.cross_entropy(model(inputs), labels)
            # Autograd launches these kernels from another thread; `regions` still finds them.
            with nvtx.range("backward"):
                loss.backward()
            with nvtx.range("optimizer"):
                optimizer.step()
                optimizer.zero_grad()
    print(f"loss {loss.item():.3f} on {device}")


if __name__ == "__main__":
    main()
