"""A PyTorch training loop with NVTX ranges. It uses the GPU if there is one.

gpuprof profile -o train python examples/train.py
gpuprof regions --fold-numbers --top-kernels 2 train.sqlite
"""

import torch
from torch.cuda import nvtx


def main(steps: int = 20) -> None:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    layers = [torch.nn.Linear(1024, 2048), torch.nn.GELU(), torch.nn.Linear(2048, 10)]
    model = torch.nn.Sequential(*layers).to(device)
    optimizer = torch.optim.AdamW(model.parameters())
    for step in range(steps):
        with nvtx.range(f"step {step}"):
            with nvtx.range("data"):
                inputs = torch.randn(256, 1024).to(device)
                labels = torch.randint(10, (256,)).to(device)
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
