"""What became of each check. A part's pytest logs it, and the runner reads the log."""

import json
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "FAILED"
    SKIPPED = "skipped"
    NOT_RUN = "NOT RUN"


@dataclass
class Check:
    name: str
    outcome: str = Outcome.NOT_RUN
    reason: str = ""
    question: str = ""
    notes: list[str] = field(default_factory=list)
    cost_rows: list[list[str]] = field(default_factory=list)
    saving_rows: list[list[str]] = field(default_factory=list)

    def append_to(self, log: Path) -> None:
        with log.open("a") as file:
            file.write(json.dumps(asdict(self)) + "\n")

    @property
    def is_bad(self) -> bool:
        return self.outcome in (Outcome.FAILED, Outcome.NOT_RUN)


def read_checks(log: Path) -> list[Check]:
    """A check's last line counts. A kill may have cut the log's last line short."""
    lines = log.read_text().split("\n")[:-1] if log.exists() else []
    checks = (Check(**json.loads(line)) for line in lines)
    return list({check.name: check for check in checks}.values())


@dataclass
class Part:
    name: str
    limit: float
    is_chosen: bool = True
    seconds: float | None = None
    checks: list[Check] = field(default_factory=list)
    left_out_files: list[str] = field(default_factory=list)
