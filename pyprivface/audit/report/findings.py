"""All that an audit found, and its form in audit.json."""

import math
from dataclasses import asdict, dataclass, field, fields
from datetime import UTC, datetime
from typing import Any

from pyprivface.audit.deployments import Deployment, Servers
from pyprivface.audit.leaks.membership import Membership
from pyprivface.audit.leaks.parties import Leaks
from pyprivface.audit.pressure import CONFIDENCE, Figures, Missing, Results, highest, running
from pyprivface.audit.pressure.metrics import ORDERS, overlap
from pyprivface.audit.report.advice import Advice, advise
from pyprivface.audit.report.subject import Audited
from pyprivface.audit.split import Split

FORMAT = 1


def _as_json(figures: Figures | None) -> dict[str, float] | None:
    return asdict(figures) if figures else None


@dataclass(frozen=True)
class Findings:
    split: Split
    history: list[Results]  # of each entry in the ledger
    subject: Results  # the one that is reported on
    # A ledger does not keep the rest.
    date: str = field(default_factory=lambda: datetime.now(UTC).date().isoformat())
    release: Audited | None = None
    limit: float | None = None
    deployment: Deployment | None = None  # that the limit is for
    photos_left_out: int | None = None
    releases_on_other_sets: int | None = None
    unreadable_ledgers: int | None = None
    servers: Servers | None = None
    membership: Membership | Missing | None = None
    leaks: Leaks | Missing | None = None

    @property
    def log_n(self) -> float:
        return math.log(self.split.people)

    @property
    def advice(self) -> dict[Deployment, Advice]:
        return advise(self.servers, self.leaks, self.split.people) if self.servers else {}

    def as_json(self) -> dict[str, Any]:
        split, history, pressure = self.split, self.history, running(self.history)
        singles = {entry.name: highest(entry.alone.values()) for entry in history}
        estimates = [single.estimate for single in singles.values() if single]
        joint = highest(history[-1].joint.values())
        parts = {
            "release": self.release,
            "servers": self.servers,
            "membership": self.membership,
            "leaks": self.leaks,
        }
        return {
            "format": FORMAT,
            "name": self.subject.name,
            "kind": self.subject.kind,
            "date": self.date,
            "people": split.people,
            "log_n": self.log_n,
            "confidence": CONFIDENCE,
            "photos": {role: len(getattr(split, role)) for role in ("gallery", "validation", "query")},
            "independent_queries": split.independent_queries,
            **(_as_json(pressure) or {figure.name: None for figure in fields(Figures)}),
            "alone": _as_json(highest(self.subject.alone.values())),
            "joint": _as_json(joint),  # as last measured, before any running maximum
            "overlap": overlap(estimates, joint.estimate) if joint and len(estimates) > 1 else None,
            "orders": [{"alpha": a, **asdict(figures)} for a in ORDERS if (figures := running(history, a))],
            "history": [
                asdict(entry) | {"running": _as_json(running(history[:n]))}
                for n, entry in enumerate(history, 1)
            ],
            "deployments": {str(name): asdict(advice) for name, advice in self.advice.items()},
            "limit": self.limit,
            "deployment": self.deployment,
            "photos_left_out": self.photos_left_out,
            "releases_on_other_sets": self.releases_on_other_sets,
            "unreadable_ledgers": self.unreadable_ledgers,
            **{name: asdict(part) for name, part in parts.items() if part},
        }
