"""One call each of cuBLAS's three usual GEMMs, in ranges named after them."""

from collections.abc import Callable

import torch
from torch_support import DEVICE, nvtx_range, synchronize


def main() -> None:
    single = torch.ones(256, 256, device=DEVICE)
    half = single.bfloat16()
    products: dict[str, Callable[[], object]] = {
        "fp32": lambda: single @ single,
        "bf16": lambda: half @ half,
        "bf16 with bias": lambda: torch.nn.functional.linear(half, half, half[0]),
    }
    for name, product in products.items():
        # The first call makes handles and workspaces.
        product()
        with nvtx_range(f"product {name}"):
            product()
    synchronize()


if __name__ == "__main__":
    main()
