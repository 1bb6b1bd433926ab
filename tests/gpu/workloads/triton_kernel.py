"""A file of its own, since Triton reads TRITON_INTERPRET when a kernel is defined."""

import triton
import triton.language as tl


# Triton takes annotations as the types of a kernel's arguments.
@triton.jit  # type: ignore[misc]
def relax(data, ROUNDS: tl.constexpr, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    places = data + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(places)
    for _ in range(ROUNDS):
        values = values * 0.999 + 0.001
    tl.store(places, values)
