"""What was seen of a face. It stays on the device: sealing sends none of it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from pyprivface.sealing.packet import Packet


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float


class Pose(NamedTuple):
    """Rough, in degrees. Positive is towards the photo's right, upwards, and clockwise."""

    yaw: float
    pitch: float
    roll: float


@dataclass(frozen=True)
class Face:
    """Positions are in pixels of the photo as a viewer shows it, after its EXIF orientation."""

    box: Box
    landmarks: tuple[tuple[float, float], ...]  # eyes, nose tip and mouth's corners; left first, when upright
    pose: Pose
    quality: float  # up to 1; 0 for a face that is refused
    problem: str | None  # why it is refused, as a word for programs
    advice: str | None  # the same for people, with what they can do

    def to_json(self) -> dict[str, object]:
        return vars(self) | {"box": self.box._asdict(), "pose": self.pose._asdict()}


@dataclass(frozen=True, eq=False)
class FacePacket(Packet):
    """A packet that knows its place in the photo."""

    face: Face = field(repr=False)
