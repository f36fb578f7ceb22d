"""Which release was audited, for whoever signs it off."""

from dataclasses import dataclass
from typing import Self

from pyprivface.release import ENCODER, Release


@dataclass(frozen=True)
class Audited:
    digest: str | None  # None during an export: the digest will cover this report
    encoder_sha256: str
    backbone: str
    profile: str
    profile_fingerprint: str
    epsilon_total: float
    epsilon_mean: float
    precision: str

    @classmethod
    def of(cls, release: Release) -> Self:
        manifest, profile = release.manifest, release.profile
        return cls(
            digest=release.digest if "audit.json" in manifest["files"] else None,
            encoder_sha256=manifest["files"][ENCODER],
            backbone=str(manifest.get("backbone", {}).get("file", "not stated")),
            profile=str(profile.card.get("name", "unnamed")),
            profile_fingerprint=profile.fingerprint.hex(),
            epsilon_total=profile.epsilon_total,
            epsilon_mean=profile.epsilon_mean,
            precision=str(manifest.get("precision", "not stated")),
        )
