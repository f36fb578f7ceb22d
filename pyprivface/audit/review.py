"""The audit of one artifact against its ledger: alone, together with the rest, then the gate."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from pyprivface.audit.attackers import ATTACKERS, Attacker, attack
from pyprivface.audit.attackers.evidence import Artifact, Features, Tuner
from pyprivface.audit.deployments import Deployment, Servers, attack_servers
from pyprivface.audit.errors import GateError
from pyprivface.audit.gate import (
    HIDE_THE_FACE,
    PUBLISH_LESS,
    require_hidden,
    require_judgeable,
    require_within,
)
from pyprivface.audit.leaks.membership import Membership, membership
from pyprivface.audit.ledger import Entry, Ledger
from pyprivface.audit.ledger.own import Ledgers
from pyprivface.audit.ledger.panel import Panel, Photos
from pyprivface.audit.pressure import Missing, Results, State, risk_of_entry
from pyprivface.audit.report import Report
from pyprivface.audit.report.findings import Findings
from pyprivface.audit.split import Split
from pyprivface.files import StrPath
from pyprivface.sealing.keys import Key


@dataclass(frozen=True, kw_only=True)
class Options:
    """What every audit takes, as keyword arguments."""

    ledger: StrPath | None = None  # default: this user's own ledger for these people
    key: Key | None = None  # of a named ledger; default: this user's ledger key
    max_vrpi: float | None = None
    deployment: str | None = None  # that `max_vrpi` is for; default: all that is published
    deep: bool = False  # also the attacks that train with PyTorch
    trained_on: Collection[str] | None = None  # names of people whom the model was trained on
    attackers: Mapping[str, Attacker] = field(default_factory=dict)  # beside the built-in ones


def _once(tuner: Tuner) -> Tuner:
    """One fine-tuning serves both the lone and the joint attack."""
    results: list[tuple[Features, Features]] = []

    def remembered(split: Split) -> tuple[Features, Features]:
        if not results:
            results.append(tuner(split))
        return results[0]

    return remembered


class Review:
    """Construction finds the ledger and checks the people, before anything costly is computed."""

    def __init__(self, photos: Photos, options: Options) -> None:
        self.photos, self.options = photos, options
        self._deployment = None if options.deployment is None else Deployment(options.deployment)
        if self._deployment and options.max_vrpi is None:
            raise GateError("A deployment is named so that a limit can judge it. Give --max-vrpi too.")
        named = options.ledger
        self._ledgers = Ledgers.own(photos) if named is None else Ledgers(Ledger(named, options.key))
        self.ledger = self._ledgers.fitting
        self.panel = self.ledger.panel() or Panel.gather(photos)
        self.entries = self.ledger.entries()
        self.split = self.panel.split
        self.rows = self.panel.locate(photos)
        if options.max_vrpi is not None:
            require_judgeable(self.split, options.max_vrpi)

    def spread(self, compute: Callable[[Any], Any]) -> Any:
        """compute(rows of the photos at hand) for the split's photos; zeros where a photo is unusable."""
        values = compute(self.rows[self.rows >= 0])
        result = np.zeros((len(self.rows), *values.shape[1:]), values.dtype)
        result[self.rows >= 0] = values
        return result

    @property
    def names(self) -> list[str]:
        """Of the split's people, as the folder at hand calls them."""
        pairs = zip(self.split.labels, self.rows, strict=True)
        known = {label: self.photos.names[row] for label, row in pairs if row >= 0}
        return [known.get(label, "") for label in np.arange(self.split.people)]

    def run(
        self,
        artifact: Artifact,
        kind: str,
        fingerprint: str,
        unprotected: Callable[[], Features] | None = None,
    ) -> Report:
        """Raises GateError above the limit. Nothing is stored until the report's `record` is called.

        `unprotected` gives the features of a release's backbone on the photos themselves.
        """
        if self._deployment and kind != "release":
            raise GateError("Only a release has deployments. Judge this artifact by --max-vrpi alone.")
        limit, history = self.options.max_vrpi, [entry.results for entry in self.entries]
        attackers = {**ATTACKERS, **self.options.attackers}
        settings = kind, self.options.deep, sorted(attackers)
        same = [entry for entry in self.entries if entry.fingerprint == fingerprint]
        if same:  # publishing the same thing again tells an attacker nothing new
            artifact = replace(same[0].artifact, tuner=artifact.tuner)
        else:
            taken = {entry.artifact.name for entry in self.entries}
            names = (f"{artifact.name} ({n})" if n > 1 else artifact.name for n in count(1))
            artifact = replace(artifact, name=next(name for name in names if name not in taken))
        earlier = (entry.results for entry in same)
        results = next((r for r in earlier if (r.kind, r.deep, r.attackers) == settings), None)
        record = None
        if results is None:
            results = Results(artifact.name, *settings, *self._attack(artifact, fingerprint, attackers))
            history.append(results)
            after = None if limit is None else len(self.entries)
            entry = Entry(artifact, fingerprint, results)
            record = partial(self.ledger.append, self.panel, entry, after=after)
        others = [[entry.results for entry in ledger.entries()] for ledger in self._ledgers.related]
        if limit is not None and (self._deployment is None or self._deployment.shows_signatures):
            remedy = HIDE_THE_FACE if kind == "release" else PUBLISH_LESS
            company = " together with the rest of its ledger" if len(history) > 1 else ""
            require_within(history, limit, f"{artifact.name}{company}", remedy)
            for ledger, theirs in zip(self._ledgers.related, others, strict=True):
                require_within(
                    theirs, limit, f"earlier releases on some of these people ({ledger.path})", remedy
                )
        servers = self._attack_servers(artifact, results, unprotected) if kind == "release" else None
        findings = Findings(
            self.split,
            history,
            results,
            limit=limit,
            deployment=self._deployment,
            photos_left_out=len(self.photos.paths) - int((self.rows >= 0).sum()),
            releases_on_other_sets=sum(len({entry.name for entry in theirs}) for theirs in others),
            unreadable_ledgers=self._ledgers.unreadable,
            servers=servers,
            membership=self._membership(artifact),
        )
        return Report(findings, record)

    def _attack(
        self, artifact: Artifact, fingerprint: str, attackers: Mapping[str, Attacker]
    ) -> tuple[State, State]:
        """Alone, and joint."""
        earlier = {e.fingerprint: e.artifact for e in self.entries if e.fingerprint != fingerprint}
        artifact = replace(artifact, tuner=artifact.tuner and _once(artifact.tuner))
        risk = risk_of_entry(len(self.entries) + 1) / (2 if earlier else 1)
        alone = attack([artifact], self.split, attackers, risk)
        joint = attack([*earlier.values(), artifact], self.split, attackers, risk) if earlier else alone
        return alone, joint

    def _attack_servers(
        self, artifact: Artifact, results: Results, unprotected: Callable[[], Features] | None
    ) -> Servers:
        """The caller's attackers also try the deployment that the gate judges."""
        assert artifact.features is not None
        deployment, limit = self._deployment, self.options.max_vrpi
        servers = attack_servers(
            artifact.features,
            self.split,
            plain=results.alone,
            unprotected=unprotected() if unprotected else None,
            own_attackers={deployment: self.options.attackers} if deployment else {},
        )
        if deployment and limit is not None and not deployment.shows_signatures:
            require_hidden(servers.exposures[deployment], deployment, limit, artifact.name)
        return servers

    def _membership(self, artifact: Artifact) -> Membership | Missing:
        if self.options.trained_on is None:
            return Missing("the training people were not named; --trained-on takes their folder")
        return membership(artifact, self.split, np.isin(self.names, list(self.options.trained_on)))
