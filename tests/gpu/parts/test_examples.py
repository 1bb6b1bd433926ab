"""Each example leads with the finding that it was written for, and its fix saves what was said."""

import pytest
from gpukit import needs
from gpukit.commands import analyze, diff, finding_costs, profile
from gpukit.examples import EXAMPLES, Run, faults, saving_of
from gpukit.plugin import add_saving_row, note

pytestmark = needs.gpu()

Recorded = tuple[str, Run, Run]


def record(name: str, is_fixed: bool) -> Run:
    form = f"{name}-fixed" if is_fixed else name
    env = needs.cublas(name) if EXAMPLES[name].uses_cublas else None
    trace, _ = profile(form, "--", needs.program(name), *(["--fixed"] if is_fixed else []), env=env)
    run = Run(EXAMPLES[name].expect_kernels(trace, is_fixed), analyze(trace))
    costs = finding_costs(run.analysis)
    ranked = ", ".join(f"{finding} {cost / 1e6:.1f} ms" for finding, cost in costs.items())
    note(f"{form}: {run.elapsed() / 1e6:.1f} ms; {ranked or 'no findings'}")
    return run


@pytest.fixture(scope="module", params=EXAMPLES)
def recorded(request: pytest.FixtureRequest) -> Recorded:
    return request.param, record(request.param, False), record(request.param, True)


def test_example(recorded: Recorded) -> None:
    name, slow, fixed = recorded
    if found := faults(EXAMPLES[name], slow, fixed):
        pytest.fail("; ".join(found), pytrace=False)
    change = diff(f"{name}.sqlite", f"{name}-fixed.sqlite")
    note(f"diff: {change['elapsed']['change_percent']:+.1f}%, first {change['causes'][0]['name']}")
    assert change["elapsed"]["verdict"] == "faster", "diff does not call the fixed form faster"


def test_predicted_saving(recorded: Recorded) -> None:
    name, slow, fixed = recorded
    saving = saving_of(EXAMPLES[name], slow, fixed)
    add_saving_row([f"`{name}`", *saving.cells()])
    assert saving.predicted > 0, "no saving was predicted"
    assert saving.is_in_range, "the measured saving is outside the predicted range"
