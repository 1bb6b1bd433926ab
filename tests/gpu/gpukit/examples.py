"""What each CUDA example launches, and the findings that it was written to get."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Example:
    kernels: int
    findings: tuple[str, ...]


EXAMPLES = {
    "launch_bound": Example(10_000, ("launch-bound",)),
    "serialized_copies": Example(16, ("copy-serialized", "pageable-copy")),
    "starved_input": Example(60, ("cpu-bound",)),
    "needless_sync": Example(2_000, ("sync-stall",)),
}
