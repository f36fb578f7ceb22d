"""An audit's findings in plain words."""

from collections.abc import Iterator

from pyprivface.audit.deployments import Deployment, Servers
from pyprivface.audit.deployments.comparing import FALSE_MATCH_RATE
from pyprivface.audit.gate import MIN_QUERIES
from pyprivface.audit.leaks.membership import Membership
from pyprivface.audit.pressure import CONFIDENCE, running
from pyprivface.audit.report.findings import Findings
from pyprivface.sealing.personal import CAPTURES_PER_KEY


def recognition(servers: Servers) -> str:
    without = servers.recognised_unprotected
    return (
        f"It matches {servers.recognised:.1%} of pairs of photos of one person, at a threshold that lets in "
        f"1 stranger in {1 / FALSE_MATCH_RATE:,.0f}"
        + ("." if without is None else f"; with no protection, {without:.1%}.")
    )


def publication(findings: Findings) -> Iterator[str]:
    """What anyone can do with all that is published and photos of their own."""
    figures, people = running(findings.history), findings.split.people
    if figures is None:
        yield "No attacker could run, so nothing is known yet about what this costs in anonymity."
        return
    share = figures.estimate / findings.log_n
    count = len({entry.name for entry in findings.history})
    subject = f"the {count} releases so far" if count > 1 else "this release"
    guess = f"{figures.p_guess:.1%} of the time, where guessing gives 1 in {people:,}."
    if findings.servers:
        yield f"Keys or not, anyone with {subject} and known photos could name a new photo {guess}"
    else:
        amount = (
            "nearly all" if share > 0.85 else "most" if share > 0.5 else "part" if share > 0.1 else "little"
        )
        yield f"Attackers with {subject} took away {amount} of the anonymity of these {people:,} people."
        yield f"Given known photos of them, the best one named the person in a new photo {guess}"
    yield (
        f"The pressure (vRPI) is about {figures.estimate:.2f} nats out of a possible {findings.log_n:.2f}, "
        f"and at least {figures.lower_bound:.2f} with {CONFIDENCE:.0%} confidence."
    )
    if share <= 0.5:
        yield "A low value means that these attackers failed, not that the release is safe."


def cautions(findings: Findings) -> Iterator[str]:
    if isinstance(findings.membership, Membership) and findings.membership.p_value < 0.05:
        yield "The people that the model was trained on are easier to identify than others."
    if (queries := findings.split.independent_queries) < MIN_QUERIES:
        yield f"With only {queries} test photos, these figures are too rough to rely on."
    if others := findings.releases_on_other_sets:
        yield f"The figures leave out {others} earlier release(s), audited on some of the same people."
    if unread := findings.unreadable_ledgers:
        yield (
            f"The figures leave out {unread} of your ledgers, which are damaged or whose key is lost. If "
            "they are of these people, restore them or ledger.key; if not, delete them."
        )
    if (limit := findings.limit) is not None:
        subject = f"The {findings.deployment} deployment" if findings.deployment else "It"
        remark = ", which so few people could never exceed" if limit >= findings.log_n else ""
        yield f"{subject} is within the limit of {limit:g} nats{remark}."
        if findings.deployment == Deployment.PERSONAL_KEY:
            yield f"That is for the estimate on one capture, and the bound on up to {CAPTURES_PER_KEY}."


def verdict(findings: Findings) -> list[str]:
    """Sentences, the most important first."""
    opening = [recognition(findings.servers)] if findings.servers else []
    deployments = [f"{each.title}: {each.finding} {each.remedy}" for each in findings.advice.values()]
    return [*opening, *deployments, *publication(findings), *cautions(findings)]
