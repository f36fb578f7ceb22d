"""Which photos to compare: from a file in LFW's format, or drawn from a labelled folder."""

import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pyprivface.errors import FormatError, InputError
from pyprivface.files import StrPath
from pyprivface.people import list_photos
from pyprivface.thresholds.labels import numbered

MAX_FILE_BYTES = 1 << 26


@dataclass(frozen=True, eq=False)
class Pairs:
    paths: list[Path]
    labels: NDArray[np.int64]  # the person in each photo
    first: NDArray[np.int64]  # indices into paths
    second: NDArray[np.int64]
    folds: int | NDArray[np.int64] = 10  # as pair_accuracy takes them

    @property
    def same(self) -> NDArray[np.bool_]:
        return self.labels[self.first] == self.labels[self.second]

    @classmethod
    def read(cls, path: StrPath, photos: StrPath) -> Self:
        """Lines of `NAME I J` and `NAME I OTHER J`, after an optional `FOLDS PAIRS_OF_EACH_KIND`.

        Photo I of NAME is NAME/NAME_000I.* or NAME/I.* under `photos`.
        """
        lines = _read_lines(Path(path))
        counts = []
        if lines and len(lines[0][1]) <= 2 and all(word.isdecimal() for word in lines[0][1]):
            counts = [int(word) for word in lines.pop(0)[1]]
            if (promised := 2 * counts[0] * (counts[1] if len(counts) == 2 else 1)) != len(lines):
                raise FormatError(f"{path} announces {promised} pairs but has {len(lines)}. Copy it again.")
        files = {(name, _number(file)): file for name, file in list_photos(photos)}
        used: dict[tuple[str, str], int] = {}
        rows = []
        for number, words in lines:
            if len(words) not in (3, 4):
                raise FormatError(
                    f"{path}, line {number}: write NAME I J or NAME I OTHER J, with tabs or spaces."
                )
            both = (
                (words[0], words[1].lstrip("0")),
                (words[-2 if len(words) == 4 else 0], words[-1].lstrip("0")),
            )
            for name, index in both:
                if (name, index) not in files:
                    raise InputError(f"{path}, line {number}: {photos} has no photo {index!r} of {name!r}.")
            rows.append([used.setdefault(photo, len(used)) for photo in both])
        labels = numbered([name for name, _ in used])
        first, second = np.array(rows, np.int64).reshape(-1, 2).T
        in_folds = len(counts) == 2 and counts[0] > 1
        folds = np.arange(len(rows)) // (2 * counts[1] or 1) if in_folds else 10
        return cls([files[photo] for photo in used], labels, first, second, folds)

    @classmethod
    def from_folder(cls, folder: StrPath, count: int = 3000) -> Self:
        """Up to `count` pairs of each kind. The same folder always gives the same pairs."""
        names, paths = zip(*list_photos(folder), strict=True)
        labels = numbered(names)
        sizes = np.bincount(labels)
        if len(sizes) < 2 or sizes.max() < 2:
            raise InputError(f"{folder} needs two people or more, and two photos of at least one of them.")
        rng = np.random.default_rng(0)
        order = np.argsort(labels, kind="stable")
        size, start = sizes[labels[order]], (sizes.cumsum() - sizes)[labels[order]]
        one = rng.choice(np.flatnonzero(size > 1), 20 * count)
        mate = start[one] + (one - start[one] + rng.integers(1, size[one])) % size[one]
        two = rng.integers(len(labels), size=20 * count)
        other = (start[two] + rng.integers(size[two], len(labels))) % len(labels)
        kinds = [
            rng.permutation(np.unique(np.sort(kind, 0).T, axis=0)) for kind in ([one, mate], [two, other])
        ]
        first, second = order[np.concatenate([kind[: min(count, *map(len, kinds))] for kind in kinds])].T
        return cls(list(paths), labels, first, second)

    def __post_init__(self) -> None:
        if self.same.all() or not self.same.any():
            raise InputError("There must be pairs of one person (NAME I J) and of two (NAME I OTHER J).")


def read_names(path: StrPath) -> set[str]:
    """One name a line."""
    return {" ".join(words) for _, words in _read_lines(Path(path))}


def _number(file: Path) -> str:
    return file.stem.rpartition("_")[2].lstrip("0")


def _read_lines(path: Path) -> list[tuple[int, list[str]]]:
    """Each line that is not blank, with its number. Names may hold spaces if tabs part the fields."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise FormatError(f"{path} is over 64 MiB, which no pairs file is. Check the path.")
    try:
        text = unicodedata.normalize("NFC", path.read_text(encoding="utf-8-sig"))
    except UnicodeError:
        raise FormatError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    return [
        (
            number,
            [word.strip() for word in line.split("\t" if "\t" in line.strip() else None) if word.strip()],
        )
        for number, line in enumerate(text.splitlines(), 1)
        if line.strip()
    ]
