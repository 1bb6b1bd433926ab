"""For torchrun. Rank 1 comes late to each step's all-reduce.

usage: late_rank.py STEPS BYTES SECONDS_LATE
"""

import os
import sys
import time

import torch
from torch import distributed
from torch_support import DEVICE, HAS_GPU, nvtx_range, synchronize


def main() -> None:
    steps, size, late = int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])
    if HAS_GPU:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("nccl" if HAS_GPU else "gloo")
    data = torch.zeros(size // 4, dtype=torch.float32, device=DEVICE)
    # The first use of each sets things up, and so is no step.
    distributed.broadcast(data.sin_(), src=0)
    synchronize()
    for step in range(steps):
        with nvtx_range(f"step {step}"):
            time.sleep(late * distributed.get_rank())
            distributed.all_reduce(data.sin_())
            synchronize()
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
