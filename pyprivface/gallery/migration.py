"""Moving members to another backbone as they come by, with no new enrolment."""

from collections.abc import Iterable

from pyprivface.gallery.gallery import Gallery
from pyprivface.gallery.values import Match, Person
from pyprivface.sealing.signature import Signature
from pyprivface.thresholds import check_rate

_MOVED = b"moved from another gallery"  # the source of a signature that a migration enrolled


class Migration:
    """Identifies with two galleries, and enrols in `new` whoever `old` recognises beyond doubt.

    Beyond doubt means that nobody else is accepted, and that a stranger scores as high with a chance of at
    most `false_match_rate`. It is a tenth of the old gallery's by default, since this mistake would last.
    """

    def __init__(self, old: Gallery, new: Gallery, *, false_match_rate: float | None = None) -> None:
        self.old, self.new = old, new
        self.false_match_rate = (
            old.false_match_rate / 10 if false_match_rate is None else check_rate(false_match_rate)
        )

    def identify(self, old_signature: Signature, new_signature: Signature) -> Match | None:
        """Both signatures must be of one face in one capture, made on a device that you trust with that.

        The old gallery answers only for those who have not moved. Each gallery lets strangers in at its
        own rate, so for the time of a migration the two rates add up.
        """
        match = self.new.identify(new_signature)
        if match and not self._follow_erasure(match.name):
            return match
        found = [match for match in self.old.candidates(old_signature, 2) if match.accepted]
        if not found or found[0].name in self.new or self.new.was_erased(found[0].name):
            return None
        if len(found) == 1 and found[0].false_match_chance <= self.false_match_rate:
            self._move(found[0].name, new_signature)
        return found[0]

    def remaining(self) -> list[Person]:
        """Who is only in the old gallery. This also erases from each gallery whom the other has erased."""
        moved = {person.name for person in self.new.people() if not self._follow_erasure(person.name)}
        others = [p for p in self.old.people() if p.name not in moved and p.name not in self.new]
        erased = {person.name for person in others if self.new.was_erased(person.name)}
        if erased:
            self.old.forget(erased)
        return [person for person in others if person.name not in erased]

    def forget(self, names: str | Iterable[str]) -> int:
        """Erase these people from both galleries, and return how many signatures they had."""
        names = [names] if isinstance(names, str) else list(names)
        erased = self.old.forget(names)
        return erased + self.new.forget([name for name in names if name in self.new])

    def _move(self, name: str, signature: Signature) -> None:
        person = self.old.person(name)
        if person is None:  # forgotten a moment ago
            return
        self.new.enroll_each([name], [signature], sources=[_MOVED], expires=person.expires)
        self._follow_erasure(name)

    def _follow_erasure(self, name: str) -> bool:
        """Erase someone who moved, if the old gallery has erased them since. Returns whether it did."""
        return self.old.was_erased(name) and self.new.has_source(name, _MOVED) and self.new.forget(name) > 0
