"""An audit's results as JSON, CSV and one page. They get shipped, so they hold no face, name or path."""

from __future__ import annotations

import csv
import io
import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

from pyprivface.audit.attackers import DESCRIPTIONS
from pyprivface.audit.errors import AuditError, LedgerError
from pyprivface.audit.gate import independent_queries
from pyprivface.audit.ledger import Ledger
from pyprivface.audit.metrics import ORDERS, overlap
from pyprivface.audit.pressure import CONFIDENCE, FIGURES, highest, running
from pyprivface.audit.split import Split
from pyprivface.audit.verdict import best_attempts, verdict
from pyprivface.errors import needs_extra
from pyprivface.files import StrPath, write_atomic
from pyprivface.release import MANIFEST

FORMAT = 1
_COLUMNS = ("release", "state", "attacker", "alpha", *FIGURES, "confidence", "ece", "log_loss", "missing")


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


@dataclass
class Report:
    data: dict[str, Any]
    _record: Callable[[], None] | None = None

    @classmethod
    def of(
        cls,
        split: Split,
        history: list[dict[str, Any]],
        subject: dict[str, Any],
        details: dict[str, Any],
        record: Callable[[], None] | None = None,
    ) -> Report:
        """`history` holds each ledger entry's results, and `subject` is the one to report on."""
        singles = {entry["name"]: highest([entry["alone"]]) for entry in history}
        estimates = [single["estimate"] for single in singles.values() if single]
        joint = highest([history[-1]["joint"]])
        data = {
            "format": FORMAT,
            "name": subject["name"],
            "kind": subject["kind"],
            "people": split.people,
            "log_n": math.log(split.people),
            "confidence": CONFIDENCE,
            "photos": {role: len(getattr(split, role)) for role in ("gallery", "validation", "query")},
            "independent_queries": independent_queries(split),
            **(running(history) or dict.fromkeys(FIGURES)),
            "alone": highest([subject["alone"]]),
            "joint": joint,  # as last measured, before any running maximum
            "overlap": overlap(estimates, joint["estimate"]) if joint and len(estimates) > 1 else None,
            "orders": [
                {"alpha": alpha, **figures} for alpha in ORDERS if (figures := running(history, alpha))
            ],
            "history": [entry | {"running": running(history[:n])} for n, entry in enumerate(history, 1)],
            **details,
        }
        return cls(data, record)

    @classmethod
    def from_ledger(cls, ledger: Ledger) -> Report:
        """What a ledger has recorded. Nothing is measured again."""
        cohort, history = ledger.cohort(), [entry.results for entry in ledger.entries()]
        if cohort is None or not history:
            raise LedgerError(
                f"There is no ledger at {ledger.path} yet. An export or `audit add` starts one."
            )
        return cls.of(cohort.split, history, history[-1], {})

    @property
    def summary(self) -> dict[str, Any]:
        """The headline, at order 2: the highest over all attackers and all that is published so far."""
        keys = ("name", "people", "log_n", *FIGURES, "alone", "joint")
        return {key: self.data[key] for key in keys} | {"verdict": " ".join(verdict(self.data))}

    def record(self) -> None:
        """Add the artifact to its ledger. Call this before publishing, so that a crash cannot hide one."""
        if self._record:
            self._record()
            self._record = None

    def files(self) -> dict[str, bytes]:
        document = {"verdict": verdict(self.data), **self.data}
        return {
            "audit.json": json.dumps(document, indent=1, allow_nan=False).encode(),
            "audit.csv": self._csv().encode(errors="replace"),
            "audit.html": self._html(document).encode(errors="replace"),
        }

    def save(self, folder: StrPath) -> None:
        if (Path(folder) / MANIFEST).exists():
            raise AuditError(
                f"{folder} is a release, which a changed report would break. Choose another folder."
            )
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name, content in self.files().items():
            write_atomic(Path(folder) / name, content)

    def _rows(self) -> Iterator[dict[str, Any]]:
        for entry in self.data["history"]:
            for state in ("alone", "joint"):
                for attacker, result in entry[state].items():
                    row = {"release": entry["name"], "state": state, "attacker": attacker}
                    row |= result.get("calibration", result)
                    yield from (row | pressure for pressure in result.get("pressures", [{}]))

    def _csv(self) -> str:
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(_COLUMNS)
        writer.writerows([_as_text(row.get(column, "")) for column in _COLUMNS] for row in self._rows())
        return text.getvalue()

    def _html(self, document: dict[str, Any]) -> str:
        with needs_extra("export"):
            import jinja2
        environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
        template = environment.from_string(
            resources.files(__package__).joinpath("report.html").read_text("utf-8")
        )
        return template.render(
            document, descriptions=DESCRIPTIONS, highest=highest, best_attempts=best_attempts
        )
