"""For each deployment: what its server could learn, and what to do about it. The figures choose the words."""

from dataclasses import dataclass

from pyprivface.audit.deployments import Deployment, Exposure, Servers
from pyprivface.audit.leaks.parties import ENCRYPTED, LOCKED, ONE_PACKET, SIGNATURE, Attempt, Leaks
from pyprivface.audit.pressure import Missing, highest
from pyprivface.sealing.personal import CAPTURES_PER_KEY

_NEGLIGIBLE = 0.05  # nats: more than luck gives an attacker that has learned nothing


@dataclass(frozen=True)
class _Wording:
    title: str
    holds: str  # as the decoders' attempts name it
    remedy: str


_WORDINGS = {
    Deployment.ON_DEVICE: _Wording("On device", ENCRYPTED, "Keep the gallery's key on the device."),
    Deployment.PERSONAL_KEY: _Wording(
        "Personal key",
        LOCKED,
        f"Give each person a key for each service, and renew it within {CAPTURES_PER_KEY} sign-ins.",
    ),
    Deployment.EDGE: _Wording(
        "Edge", SIGNATURE, "Use it only with a matcher that you trust with identities."
    ),
    Deployment.THIN_CLIENT: _Wording(
        "Thin client", ONE_PACKET, "Use it only with a matcher that you would trust with the photos."
    ),
}


@dataclass(frozen=True)
class Advice:
    title: str
    holds: str
    exposed: bool  # whether an attacker learned anything
    finding: str
    remedy: str
    estimate: float
    lower_bound: float
    p_guess: float
    linked: float
    rebuilt: Attempt | None  # each figure's best over the decoders


def advise(servers: Servers, leaks: Leaks | Missing | None, people: int) -> dict[Deployment, Advice]:
    best = leaks.best() if isinstance(leaks, Leaks) else {}
    # An encrypted row is pure noise, so its estimate shows what these photos give an attacker by chance.
    luck = _NEGLIGIBLE + servers.exposures[Deployment.ON_DEVICE].figures.estimate
    advice = {}
    for deployment, exposure in servers.exposures.items():
        wording, figures = _WORDINGS[deployment], exposure.figures
        rebuilt = best.get(wording.holds)
        # A server with plain signatures is never called safe for want of photos to test it on.
        exposed = deployment.shows_signatures or figures.lower_bound > 0 or figures.estimate > luck
        finding = _success(exposure, rebuilt) if exposed else _failure(exposure, people)
        unexpected = exposed and not deployment.shows_signatures
        advice[deployment] = Advice(
            title=wording.title,
            holds=wording.holds,
            exposed=exposed,
            finding=f"From {wording.holds}, {finding}{_with_many_captures(exposure)}.",
            remedy="Find out why before you rely on this deployment." if unexpected else wording.remedy,
            estimate=figures.estimate,
            lower_bound=figures.lower_bound,
            p_guess=figures.p_guess,
            linked=exposure.linked,
            rebuilt=rebuilt,
        )
    return advice


def _success(exposure: Exposure, rebuilt: Attempt | None) -> str:
    figures = exposure.figures
    drawn = f", and draw a face that is recognised {rebuilt.named:.0%} of the time" if rebuilt else ""
    return (
        f"the server could name {figures.p_guess:.1%} of captures ({figures.estimate:.2f} nats), link "
        f"{exposure.linked:.1%} to another service's{drawn}"
    )


def _failure(exposure: Exposure, people: int) -> str:
    return f"no attacker could tell who of {people:,} it is ({exposure.figures.estimate:.2f} nats)"


def _with_many_captures(exposure: Exposure) -> str:
    in_use = highest(found.result for found in exposure.gathered if found.captures <= CAPTURES_PER_KEY)
    most = max(exposure.gathered, key=lambda found: found.captures, default=None)
    if not (in_use and most and (overdue := highest([most.result]))):
        return ""
    return (
        f"; a server that kept {CAPTURES_PER_KEY} under one key could learn about {in_use.estimate:.2f} "
        f"nats, and {overdue.estimate:.2f} from {most.captures:,}"
    )
