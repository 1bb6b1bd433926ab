"""Within a part's pytest: logs each check as it goes, so that a hang loses nothing."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from gpukit.processes import adopt_orphans, end_descendants
from gpukit.results import Check, Outcome

MOST_REASON_CHARACTERS = 3000

# So that their failures show the values too.
pytest.register_assert_rewrite("gpukit.comparison", "gpukit.framework_runs", "gpukit.trace")

_checks: dict[str, Check] = {}


def _log(check: Check) -> None:
    check.append_to(Path(os.environ["GPU_KIT_LOG"]))


def _running() -> Check:
    return _checks[os.environ["PYTEST_CURRENT_TEST"].rpartition(" (")[0]]


def note(text: str) -> None:
    """Puts a line in the report. For a question, it is the answer."""
    _running().notes.append(text)
    _log(_running())


def add_cost_row(cells: list[str]) -> None:
    _running().cost_rows.append(cells)
    _log(_running())


def add_saving_row(cells: list[str]) -> None:
    _running().saving_rows.append(cells)
    _log(_running())


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "question(text): the check answers an open question")
    adopt_orphans()


def pytest_collection_finish(session: pytest.Session) -> None:
    for item in session.items:
        question = item.get_closest_marker("question")
        name = item.name.removeprefix("test_")
        _checks[item.nodeid] = Check(name, question=question.args[0] if question else "")
        _log(_checks[item.nodeid])


def pytest_runtest_logstart(nodeid: str) -> None:
    check = _checks[nodeid]
    check.outcome, check.reason = Outcome.FAILED, "it did not end"
    _log(check)


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    check = _checks[report.nodeid]
    if report.failed:
        check.outcome, check.reason = Outcome.FAILED, report.longreprtext[-MOST_REASON_CHARACTERS:]
    elif isinstance(report.longrepr, tuple):
        check.outcome, check.reason = Outcome.SKIPPED, report.longrepr[2].removeprefix("Skipped: ")
    elif report.when == "call":
        check.outcome, check.reason = Outcome.PASSED, ""
    _log(check)


@pytest.fixture(autouse=True)
def leave_nothing_running() -> Iterator[None]:
    """A program that a failed check left on the GPU would spoil the next check's times."""
    yield
    end_descendants()
