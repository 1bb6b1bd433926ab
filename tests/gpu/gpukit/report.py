"""The run's one report, in Markdown."""

from collections import Counter
from collections.abc import Iterable, Sequence

from gpukit.machine import Machine
from gpukit.results import Check, Outcome, Part

FAILED_STATUS = 1
NO_GPU_STATUS = 3
COST_COLUMNS = (
    "Benchmark",
    "No profiler",
    "A second process with none",
    "gpuprof adds",
    "torch.profiler adds",
    "Target",
)
SAVING_COLUMNS = (
    "Example",
    "Slow form",
    "Predicted saving",
    "Predicted range",
    "Measured saving",
    "Measured / predicted",
    "In range",
)


def tally(checks: Iterable[Check]) -> str:
    counts = Counter(check.outcome for check in checks)
    return ", ".join(f"{counts[o]} {o.lower()}" for o in Outcome if counts[o]) or "no checks"


def verdict(machine: Machine, parts: Sequence[Part]) -> tuple[int, str]:
    """The exit status, and the report's first line."""
    checks = [check for part in parts for check in part.checks]
    where = f"on {machine.gpu}" if machine.gpu else f"with no GPU ({machine.why_no_gpu})"
    detail = f"{where}: {tally(checks)}."
    if others := [part.name for part in parts if not part.is_chosen]:
        detail += f" Parts not chosen: {', '.join(others)}."
    if waiting := [part.name for part in parts if part.is_chosen and part.seconds is None]:
        return FAILED_STATUS, f"UNFINISHED {detail} Parts not finished: {', '.join(waiting)}."
    if any(check.is_bad for check in checks):
        return FAILED_STATUS, f"FAILED {detail}"
    if not machine.gpu or not any(check.outcome == Outcome.PASSED for check in checks):
        return NO_GPU_STATUS, f"NOTHING SHOWN {detail}"
    return 0, f"PASSED {detail}"


def _table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    def line(cells: Sequence[str]) -> str:
        escaped = (cell.replace("|", "\\|").replace("\n", "; ") for cell in cells)
        return f"| {' | '.join(escaped)} |"

    return [line(columns), line(["---"] * len(columns)), *map(line, rows)]


def _describe(check: Check) -> list[str]:
    skip = f": {check.reason}" if check.outcome == Outcome.SKIPPED else ""
    lines = [f"- {check.outcome} `{check.name}`{skip}", *(f"  - {note}" for note in check.notes)]
    if check.is_bad and check.reason:
        lines += [f"  {line}" for line in ["```", *check.reason.splitlines(), "```"]]
    return lines


def _answer(check: Check) -> str:
    if not check.notes:
        why = check.reason if check.outcome == Outcome.SKIPPED else "see its part"
        return f"Not answered ({check.outcome}): {why}"
    doubt = "" if check.outcome == Outcome.PASSED else f"({check.outcome}) "
    return doubt + "\n".join(check.notes)


def render(machine: Machine, parts: Sequence[Part]) -> str:
    checks = [check for part in parts for check in part.checks]
    lines = ["# gpuprof's GPU kit", "", verdict(machine, parts)[1], "", "## Machine", ""]
    lines += _table(["Fact", "Value"], machine.facts.items())
    if questions := [(c.question, f"`{c.name}`", _answer(c)) for c in checks if c.question]:
        lines += ["", "## Open questions", "", *_table(["Question", "Check", "Answer"], questions)]
    if savings := [row for check in checks for row in check.saving_rows]:
        lines += ["", "## Predicted savings", "", *_table(SAVING_COLUMNS, savings), ""]
        lines += [f"On {machine.gpu}. Each form ran once, and warm-up steps are left out."]
    if costs := [row for check in checks for row in check.cost_rows]:
        lines += ["", "## Cost", "", *_table(COST_COLUMNS, costs), ""]
        lines += [
            f"On {machine.gpu}, with {machine.facts['Processor']}. The processes take turns.",
            "Each figure is a median over the rounds, and ± is two standard errors of it.",
        ]
    for part in parts:
        if part.seconds is None:
            continue
        lines += [
            "",
            f"## Part: {part.name}",
            "",
            f"{tally(part.checks)}; {part.seconds:.0f} s.",
            "",
        ]
        lines += [line for check in part.checks for line in _describe(check)]
        if part.left_out_files:
            lines += ["", f"Too large for the archive: {', '.join(part.left_out_files)}."]
    return "\n".join(lines) + "\n"
