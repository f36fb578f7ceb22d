"""An audit's findings in plain words."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pyprivface.audit.gate import MIN_QUERIES


def best_attempts(leaks: dict[str, Any]) -> dict[str, dict[str, float]]:
    """For each thing that a party may hold, each figure's best over the decoders."""
    best: dict[str, dict[str, float]] = {}
    for attempt in leaks.get("attempts", ()):
        figures = best.setdefault(attempt["holds"], {})
        for name in ("psnr", "psnr_colour_matched", "ssim", "named"):
            figures[name] = max(attempt[name], figures.get(name, attempt[name]))
    return best


def _pressure(data: dict[str, Any]) -> Iterator[str]:
    if data["estimate"] is None:
        yield "No attacker could run, so nothing is known yet about what this costs in anonymity."
        return
    share = max(data["estimate"], data["lower_bound"]) / data["log_n"]
    count = len({entry["name"] for entry in data["history"]})
    subject = f"the {count} releases so far" if count > 1 else "this release"
    amount = "nearly all" if share > 0.85 else "most" if share > 0.5 else "part" if share > 0.1 else "little"
    yield f"Attackers with {subject} took away {amount} of the anonymity of these {data['people']:,} people."
    yield (
        f"Given known photos of them, the best one named the person in a new photo {data['p_guess']:.0%} "
        f"of the time, where guessing gives 1 in {data['people']:,}."
    )
    yield (
        f"The pressure (vRPI) is about {data['estimate']:.2f} nats out of a possible {data['log_n']:.2f}, "
        f"and at least {data['lower_bound']:.2f} with {data['confidence']:.0%} confidence."
    )
    if share <= 0.5:
        yield "A low value means that these attackers failed, not that the release is safe."
    elif data["kind"] == "release":
        yield "A recogniser is built to do this. Treat its packets and signatures as personal data."


def _cautions(data: dict[str, Any]) -> Iterator[str]:
    if data["independent_queries"] < MIN_QUERIES:
        yield f"With only {data['independent_queries']} test photos, these figures are too rough to rely on."
    if others := data.get("releases_on_other_sets"):
        yield f"The figures leave out {others} earlier release(s), audited on some of the same people."
    if (limit := data.get("limit")) is not None:
        empty = limit >= data["log_n"]
        yield f"It is within the limit of {limit:g} nats{', which so few people could never exceed' * empty}."


def verdict(data: dict[str, Any]) -> list[str]:
    """Sentences, the most important first."""
    sentences = list(_pressure(data))
    if best := best_attempts(data.get("leaks", {})):
        sentences.append(
            f"A face rebuilt from one packet was recognised {best['one packet']['named']:.0%} of the "
            f"time among {data['leaks']['lineup']} people, and one rebuilt from a signature "
            f"{best['one signature']['named']:.0%}."
        )
    if data.get("membership", {}).get("p_value", 1) < 0.05:
        sentences.append("The people that the model was trained on are easier to identify than others.")
    return [*sentences, *_cautions(data)]
