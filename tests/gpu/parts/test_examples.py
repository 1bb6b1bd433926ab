"""Each example gets the finding that it was written for, and its fixed form is better."""

import pytest
from gpukit import needs
from gpukit.commands import analyze, diff, finding_costs, profile
from gpukit.examples import EXAMPLES
from gpukit.plugin import note

pytestmark = needs.gpu()


def record(name: str, is_fixed: bool) -> tuple[dict[str, int], int]:
    """The findings' costs, and the kernels' span, which leaves out start-up."""
    form = f"{name}-fixed" if is_fixed else name
    trace, _ = profile(form, "--", needs.program(name), *(["--fixed"] if is_fixed else []))
    kernels = trace.expect_kernels(EXAMPLES[name].kernels)
    costs, span = finding_costs(analyze(trace)), kernels[-1].end - kernels[0].start
    ranked = ", ".join(f"{finding} {cost / 1e6:.1f} ms" for finding, cost in costs.items())
    note(f"{form}: {span / 1e6:.1f} ms; {ranked or 'no findings'}")
    return costs, span


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name: str) -> None:
    (before, slow_span), (after, fast_span) = record(name, False), record(name, True)
    for finding in EXAMPLES[name].findings:
        assert finding in before, f"{finding} was not found"
        # A fix need not remove it: the kernels of a graph still have gaps.
        assert after.get(finding, 0) <= before[finding] / 2, f"the fix did not halve {finding}"
    assert fast_span < slow_span, "the fixed form is no faster"
    found = diff(f"{name}.sqlite", f"{name}-fixed.sqlite")
    note(f"diff: {found['elapsed']['change_percent']:+.1f}%, first {found['causes'][0]['name']}")
    assert found["elapsed"]["verdict"] == "faster", "diff does not call the fixed form faster"
