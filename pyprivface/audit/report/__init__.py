"""An audit's results as JSON, CSV and one page. They get shipped, so they hold no face, name or path."""

import csv
import io
import json
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

from pyprivface.audit.attackers import DESCRIPTIONS
from pyprivface.audit.deployments import gathering, unlocking
from pyprivface.audit.errors import AuditError, LedgerError
from pyprivface.audit.ledger import Ledger
from pyprivface.audit.pressure import Missing, State, highest, running
from pyprivface.audit.report.findings import Findings
from pyprivface.audit.report.verdict import cautions, publication, recognition, verdict
from pyprivface.errors import needs_extra
from pyprivface.files import StrPath, write_atomic
from pyprivface.release import MANIFEST
from pyprivface.sealing.personal import CAPTURES_PER_KEY

_FIGURES = ("estimate", "lower_bound", "p_guess")
_COLUMNS = ("release", "state", "attacker", "alpha", *_FIGURES, "confidence", "ece", "log_loss", "missing")


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


@dataclass
class Report:
    findings: Findings
    _record: Callable[[], None] | None = None

    @classmethod
    def from_ledger(cls, ledger: Ledger) -> Self:
        """What a ledger has recorded. Nothing is measured again."""
        panel, history = ledger.panel(), [entry.results for entry in ledger.entries()]
        if panel is None or not history:
            raise LedgerError(
                f"There is no ledger at {ledger.path} yet. An export or `audit add` starts one."
            )
        return cls(Findings(panel.split, history, history[-1]))

    def with_findings(self, **more: Any) -> Self:
        return replace(self, findings=replace(self.findings, **more))

    @property
    def data(self) -> dict[str, Any]:
        return self.findings.as_json()

    @property
    def summary(self) -> dict[str, Any]:
        """The headline, at order 2: the highest over all attackers and all that is published so far."""
        keys, data = ("name", "people", "log_n", *_FIGURES, "alone", "joint", "deployments"), self.data
        return {key: data[key] for key in keys} | {"verdict": "\n".join(verdict(self.findings))}

    def record(self) -> None:
        """Add the artifact to its ledger. Call this before publishing, so that a crash cannot hide one."""
        if self._record:
            self._record()
            self._record = None

    def files(self) -> dict[str, bytes]:
        document = {"verdict": verdict(self.findings), **self.data}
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

    def _states(self) -> Iterator[tuple[str, str, State]]:
        """Each with the names of its release and of what the attackers had."""
        for entry in self.findings.history:
            yield entry.name, "alone", entry.alone
            yield entry.name, "joint", entry.joint
        if servers := self.findings.servers:
            name = self.findings.subject.name
            for deployment, exposure in servers.exposures.items():
                yield name, deployment, exposure.attackers
                for found in exposure.gathered:
                    yield name, f"{deployment}, {found.captures} captures", {found.attacker: found.result}
            yield name, "no protection", servers.unprotected.attackers
            yield from ((name, f"control: {lock}", state) for lock, state in servers.controls.items())

    def _rows(self) -> Iterator[dict[str, Any]]:
        for release, label, state in self._states():
            for attacker, result in state.items():
                row = {"release": release, "state": label, "attacker": attacker}
                if isinstance(result, Missing):
                    yield row | asdict(result)
                else:
                    yield from (row | asdict(result.calibration) | asdict(p) for p in result.pressures)

    def _csv(self) -> str:
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(_COLUMNS)
        writer.writerows([_as_text(row.get(column, "")) for column in _COLUMNS] for row in self._rows())
        return text.getvalue()

    def _html(self, document: dict[str, Any]) -> str:
        with needs_extra("export"):
            import jinja2
        pages = jinja2.PackageLoader(__name__, ".")
        environment = jinja2.Environment(loader=pages, autoescape=True, trim_blocks=True, lstrip_blocks=True)
        environment.globals.update(highest=highest, running=running, captures_per_key=CAPTURES_PER_KEY)
        findings = self.findings
        return environment.get_template("report.html").render(
            document | {"history": findings.history, "leaks": findings.leaks, "servers": findings.servers},
            descriptions=DESCRIPTIONS | unlocking.DESCRIPTIONS | gathering.DESCRIPTIONS,
            recognition=findings.servers and recognition(findings.servers),
            publication=list(publication(findings)),
            cautions=list(cautions(findings)),
        )
