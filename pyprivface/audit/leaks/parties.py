"""Rebuild faces as each party could, from what that party holds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Self

import numpy as np

from pyprivface.audit.attackers.evidence import Features, unit
from pyprivface.audit.deployments import holdings
from pyprivface.audit.leaks.channel import Channel, Crops, Decoder, mean_values
from pyprivface.audit.leaks.linear import LinearDecoder, rebuild_from_signatures
from pyprivface.audit.leaks.quality import as_pixels, psnr, ssim
from pyprivface.audit.split import Indices, Split, by_label
from pyprivface.batches import map_batches, spread_evenly
from pyprivface.errors import MissingExtraError, needs_extra
from pyprivface.models.runtime import open_session
from pyprivface.people import People
from pyprivface.profile import Profile
from pyprivface.progress import track

BASELINE, ENCRYPTED, LOCKED = "nothing", "one encrypted row", "one locked signature"
SIGNATURE, ONE_PACKET = "one signature", "one packet"
CAPTURES = {ONE_PACKET: 1, "4 packets averaged": 4, "16 packets averaged": 16}
_PROTECTIONS: dict[str, holdings.Protection] = {
    ENCRYPTED: holdings.encrypted,
    LOCKED: holdings.locked,
    SIGNATURE: unit,
}
_MAX_KNOWN = 1000
_MAX_LINEUP = 100


@dataclass(frozen=True)
class Attempt:
    """How well one decoder rebuilt the faces from what a party holds."""

    holds: str
    decoder: str
    psnr: float
    psnr_colour_matched: float
    ssim: float
    named: float  # the share that the matcher named rightly


@dataclass(frozen=True)
class Leaks:
    attempts: list[Attempt]
    missing_decoders: dict[str, str]  # and why
    known_photos: int
    targets: int
    lineup: int  # people
    originals_named: float
    matcher: str = "this release"

    def best(self) -> dict[str, Attempt]:
        """For each thing that a party may hold, each figure's best over the decoders."""
        best = {}
        for holds in dict.fromkeys(attempt.holds for attempt in self.attempts):
            figures = [
                (a.psnr, a.psnr_colour_matched, a.ssim, a.named) for a in self.attempts if a.holds == holds
            ]
            best[holds] = Attempt(holds, "the best", *np.max(figures, axis=0).tolist())
        return best


@dataclass(frozen=True)
class Lineup:
    """Rows of `people`. Decoders learn from people who are not in the lineup."""

    people: People
    known: Indices
    gallery: Indices  # up to three photos of each person in the lineup
    targets: Indices  # other photos of them, to be rebuilt

    @classmethod
    def draw(cls, people: People, split: Split, rows: Indices, targets: int) -> Self | None:
        """None if there are too few people to both learn from and test on."""
        rng = np.random.default_rng(0)
        gallery, query = (part[part >= 0] for part in (rows[split.gallery], rows[split.query]))
        candidates = rng.permutation(np.intersect1d(people.labels[gallery], people.labels[query]))
        chosen = candidates[: min(len(people.names) // 2, _MAX_LINEUP)]
        known = np.flatnonzero(~np.isin(people.labels, chosen))
        if len(chosen) < 2 or len(known) < 4:
            return None
        gallery, query = (part[np.isin(people.labels[part], chosen)] for part in (gallery, query))
        gallery = np.concatenate([gallery[run[:3]] for run in by_label(people.labels[gallery])])
        turns = zip_longest(*(rng.permutation(query[run]) for run in by_label(people.labels[query])))
        evenly = [row for turn in turns for row in turn if row is not None]
        return cls(people, spread_evenly(known, at_most=_MAX_KNOWN), gallery, np.array(evenly[:targets]))


def stem_decoder(profile: Profile, stem: bytes) -> Decoder:
    session = open_session(stem)

    def decode(crops: Crops, captures: int) -> Crops:
        def planes(batch: Crops) -> Features:
            packets = np.rint(mean_values(profile, batch, captures)).astype(np.int8)
            return session.run(None, {"packet": packets})[0]

        return as_pixels(map_batches(planes, crops, 4).transpose(0, 2, 3, 1))

    return decode


def _decoders(profile: Profile, known: Crops, stem: bytes | None, deep: bool) -> dict[str, Decoder | str]:
    """Each decoder, or why there is none."""
    channel = Channel.of(profile)
    linear = LinearDecoder(channel, known).rebuild
    own = stem_decoder(profile, stem) if stem else None
    learned: Decoder | str = "it needs the 'train' extra, --deep and eight photos to learn from"
    if deep and len(known) >= 8:
        try:
            with needs_extra("train"):
                from pyprivface.audit.leaks.learned import learn_decoder
            learned = learn_decoder(channel, known, linear, own)
        except MissingExtraError as error:
            learned = str(error)
    return {"linear": linear, "stem": own or "the profile has no stem of its own", "learned": learned}


def attack_parties(
    profile: Profile,
    lineup: Lineup,
    signatures_of: Callable[[Indices], Features],
    matcher: Callable[[Crops], Features],
    stem: bytes | None,
    deep: bool,
) -> tuple[Leaks, dict[str, Crops]]:
    """The figures for the report, and the pictures behind them."""
    people = lineup.people
    known, targets = people.crops[lineup.known], people.crops[lineup.targets]
    gallery = matcher(people.crops[lineup.gallery])
    decoders = _decoders(profile, known, stem, deep)

    def named(crops: Crops) -> float:
        guesses = people.labels[lineup.gallery][(matcher(crops) @ gallery.T).argmax(1)]
        return float(np.mean(guesses == people.labels[lineup.targets]))

    def attempts() -> Iterator[tuple[str, str, Crops]]:
        yield BASELINE, "mean face", as_pixels(known.mean(0, keepdims=True))
        signatures = unit(signatures_of(np.concatenate([lineup.known, lineup.targets])))
        for holds, protect in _PROTECTIONS.items():
            examples, asked = np.split(protect(signatures), [len(known)])
            yield holds, "linear", rebuild_from_signatures(examples, known, asked)
            if callable(decoders["learned"]) and holds != ENCRYPTED:
                from pyprivface.audit.leaks.learned import draw_from_signatures

                yield holds, "learned", draw_from_signatures(examples, known, asked)
        for holds, captures in CAPTURES.items():
            yield from ((holds, name, d(targets, captures)) for name, d in decoders.items() if callable(d))

    rows, pictures = [], {"the photo": targets}
    for holds, decoder, crops in track(attempts(), "Rebuilding faces"):
        rebuilt = pictures[f"{holds}: {decoder}"] = np.broadcast_to(crops, targets.shape)
        measures = psnr(rebuilt, targets), psnr(rebuilt, targets, match_colour=True), ssim(rebuilt, targets)
        plain, colour_matched, structure = (float(values.mean()) for values in measures)
        rows.append(Attempt(holds, decoder, plain, colour_matched, structure, named(crops)))
    missing = {name: reason for name, reason in decoders.items() if isinstance(reason, str)}
    lined_up = len(np.unique(people.labels[lineup.gallery]))
    return Leaks(rows, missing, len(known), len(targets), lined_up, named(targets)), pictures
