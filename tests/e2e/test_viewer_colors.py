"""The colours that carry meaning stay apart for colour-blind readers."""

import itertools
import math
import re

import pytest
from harness import ROOT

# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
VISIONS = {
    "usual": [(1, 0, 0), (0, 1, 0), (0, 0, 1)],
    "protanopia": [(0.152, 1.053, -0.205), (0.115, 0.786, 0.099), (-0.004, -0.048, 1.052)],
    "deuteranopia": [(0.367, 0.861, -0.228), (0.280, 0.673, 0.047), (-0.012, 0.043, 0.969)],
    "tritanopia": [(1.256, -0.077, -0.179), (-0.078, 0.931, 0.148), (0.005, 0.691, 0.304)],
}
# Oklab, in which about 0.02 can just be noticed.
TO_CONES = [(0.4122, 0.5363, 0.0514), (0.2119, 0.6807, 0.1074), (0.0883, 0.2817, 0.6300)]
TO_LAB = [(0.2105, 0.7936, -0.0041), (1.9780, -2.4286, 0.4506), (0.0259, 0.7828, -0.8087)]

# Those that can meet in one row. Idle time is hatched, which parts it from work.
FAMILIES = [
    "compute communication copy",
    "launch host_work host_wait sync allocation copy_call other_call dependency migration unknown",
    "running preempted blocked",
]


def times(matrix, vector):
    return [sum(a * b for a, b in zip(row, vector, strict=True)) for row in matrix]


def as_seen(color, vision):
    linear = [(byte / 255) ** 2.2 for byte in bytes.fromhex(color)]
    cones = times(TO_CONES, [min(1, max(0, value)) for value in times(VISIONS[vision], linear)])
    return times(TO_LAB, [value ** (1 / 3) for value in cones])


@pytest.mark.parametrize("selector", [":root", ':root[data-theme="dark"]'])
def test_any_two_are_well_apart(selector):
    sheet = (ROOT / "src/output/viewer/web/style/base.css").read_text()
    colors = dict(re.findall(r"--(\S+): #(\w{6});", sheet.split(f"{selector} {{")[1].split("}")[0]))
    for family, vision in itertools.product(FAMILIES, VISIONS):
        for a, b in itertools.combinations(family.split(), 2):
            distance = math.dist(as_seen(colors[a], vision), as_seen(colors[b], vision))
            assert distance > 0.07, (a, b, vision)
