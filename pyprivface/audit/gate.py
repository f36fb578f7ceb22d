"""The limit that an export may set on its pressure. It fails closed."""

import math

import numpy as np

from pyprivface.audit.deployments import Deployment, Exposure
from pyprivface.audit.errors import GateError
from pyprivface.audit.pressure import CONFIDENCE, Figures, Results, running
from pyprivface.audit.pressure.measurement import held_out
from pyprivface.audit.split import Split

MIN_QUERIES = 30

PUBLISH_LESS = "Publish something that identifies people less well, or raise --max-vrpi."
HIDE_THE_FACE = (
    "Any good recogniser scores near log N here. To judge a server that cannot see the face, "
    "name --deployment personal-key or on-device."
)


def require_judgeable(split: Split, limit: float) -> None:
    """Refuse a test that a perfect recogniser could pass for want of queries."""
    if not limit >= 0:
        raise GateError(f"The limit on vRPI must be a number of nats, 0 or more, not {limit}.")
    count = split.independent_queries
    provable = held_out(split).lower_bound(np.ones(len(split.query)), 2.0, CONFIDENCE)
    if count < MIN_QUERIES or provable <= limit < math.log(split.people):
        raise GateError(
            f"There are too few queries to judge a limit of {limit:g} nats: {count}, on which even a perfect "
            f"recogniser would be certified at only {provable:.2f}. Add photos and start a new ledger: "
            f"about half of them become queries, and a gate needs at least {MIN_QUERIES}."
        )


def require_within(history: list[Results], limit: float, subject: str, remedy: str) -> None:
    """Judge all that is published, at order 2."""
    figures = running(history)
    if figures is None:
        raise GateError(
            f"No attacker could run on {subject}, so the limit cannot be judged. Add its encoder first."
        )
    _judge(figures, limit, subject, remedy)


def require_hidden(exposure: Exposure, deployment: Deployment, limit: float, name: str) -> None:
    """Judge what the server holds in a deployment that keeps signatures from it."""
    remedy = "Audit it without the limit to see which attacker succeeds."
    _judge(exposure.figures, limit, f"{name} in the {deployment} deployment", remedy)


def _judge(figures: Figures, limit: float, subject: str, remedy: str) -> None:
    if figures.estimate > limit:
        raise GateError(
            f"The vRPI of {subject} is above the limit of {limit:g} nats: estimate {figures.estimate:.3f}, "
            f"certified at least {figures.lower_bound:.3f}. Nothing was recorded. {remedy}"
        )
