"""PM sampling, which gpuprof does not use yet. It runs last, since it may hold the GPU's clock."""

import pytest
from gpukit import needs
from gpukit.commands import ask_cupti
from gpukit.plugin import note

pytestmark = needs.gpu()


@pytest.mark.question("Which clock do PM samples have, and does sampling change the GPU's clock?")
def test_clocks() -> None:
    seen = {key: int(value) for key, value in ask_cupti("pm_sampling").items()}
    speeds = [f"{seen[f'megahertz_{when}']} MHz {when}" for when in ("before", "during", "after")]
    note(f"The SM ran at {', '.join(speeds)}")
    assert seen["samples"] >= 2, "there are no samples"
    offsets = {
        clock: (seen["second_sample"] - seen[clock]) / 1e6
        for clock in ("callback", "CLOCK_MONOTONIC", "CLOCK_REALTIME")
    }
    near = [
        f"{clock}, at {ms:+.1f} ms from the start"
        for clock, ms in offsets.items()
        if abs(ms) < 1000
    ]
    note(f"{seen['samples']} samples follow {near[0] if near else f'none of these: {offsets} ms'}")
