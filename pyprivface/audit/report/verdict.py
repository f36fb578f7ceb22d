"""An audit's findings in plain words."""

from collections.abc import Iterator

from pyprivface.audit.gate import MIN_QUERIES
from pyprivface.audit.leaks.membership import Membership
from pyprivface.audit.leaks.parties import SIGNATURE, Leaks
from pyprivface.audit.pressure import CONFIDENCE, running
from pyprivface.audit.report.findings import Findings


def _pressure(findings: Findings) -> Iterator[str]:
    figures, people = running(findings.history), findings.split.people
    if figures is None:
        yield "No attacker could run, so nothing is known yet about what this costs in anonymity."
        return
    share = figures.worst / findings.log_n
    count = len({entry.name for entry in findings.history})
    subject = f"the {count} releases so far" if count > 1 else "this release"
    amount = "nearly all" if share > 0.85 else "most" if share > 0.5 else "part" if share > 0.1 else "little"
    yield f"Attackers with {subject} took away {amount} of the anonymity of these {people:,} people."
    yield (
        f"Given known photos of them, the best one named the person in a new photo {figures.p_guess:.0%} "
        f"of the time, where guessing gives 1 in {people:,}."
    )
    yield (
        f"The pressure (vRPI) is about {figures.estimate:.2f} nats out of a possible {findings.log_n:.2f}, "
        f"and at least {figures.lower_bound:.2f} with {CONFIDENCE:.0%} confidence."
    )
    if share <= 0.5:
        yield "A low value means that these attackers failed, not that the release is safe."
    elif findings.subject.kind == "release":
        yield "A recogniser is built to do this. Treat its packets and signatures as personal data."


def _leaks(findings: Findings) -> Iterator[str]:
    if isinstance(findings.leaks, Leaks):
        best = findings.leaks.best()
        yield (
            f"A face rebuilt from one packet was recognised {best['one packet'].named:.0%} of the "
            f"time among {findings.leaks.lineup} people, and one rebuilt from a signature "
            f"{best[SIGNATURE].named:.0%}."
        )
    if isinstance(findings.membership, Membership) and findings.membership.p_value < 0.05:
        yield "The people that the model was trained on are easier to identify than others."


def _cautions(findings: Findings) -> Iterator[str]:
    if (queries := findings.split.independent_queries) < MIN_QUERIES:
        yield f"With only {queries} test photos, these figures are too rough to rely on."
    if others := findings.releases_on_other_sets:
        yield f"The figures leave out {others} earlier release(s), audited on some of the same people."
    if (limit := findings.limit) is not None:
        remark = ", which so few people could never exceed" if limit >= findings.log_n else ""
        yield f"It is within the limit of {limit:g} nats{remark}."


def verdict(findings: Findings) -> list[str]:
    """Sentences, the most important first."""
    return [*_pressure(findings), *_leaks(findings), *_cautions(findings)]
