"""Training faces: each folder is aligned once into a file of encrypted crops, from which batches are read."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import torch
from filelock import FileLock
from nacl.exceptions import CryptoError
from nacl.secret import Aead

from pyprivface import _native, samples
from pyprivface.batches import batch_count, each_photo
from pyprivface.capture import Detector
from pyprivface.capture.photo import decode
from pyprivface.errors import PhotoError
from pyprivface.files import write_atomic
from pyprivface.models import hub
from pyprivface.people import list_photos
from pyprivface.progress import track
from pyprivface.sealing.home import Keyring
from pyprivface.sealing.keys import Key
from pyprivface.train.errors import RecipeError, TrainingError
from pyprivface.train.recipe import Data

CROP = (112, 112, 3)
CROP_BYTES = 112 * 112 * 3 + Aead.NONCE_SIZE + Aead.MACBYTES  # as stored
VALIDATION_PHOTOS = 10  # for each person, at most


def _aligned_crop(path: Path) -> np.ndarray:
    crop = decode(path)
    if crop.shape != CROP:
        raise PhotoError(f"It is {crop.shape[1]}x{crop.shape[0]} pixels, and data.aligned promises 112x112.")
    return _native.level(crop[None])[0]


def _align_folder(folder: Path, data: Data, cache: Path, cipher: Keyring) -> tuple[Path, dict[str, list]]:
    """The file of crops, and its index: each crop's owner, and each skipped photo with the reason."""
    photos = list_photos(folder)
    source = data.detector
    detector = (
        b""
        if data.aligned
        else (samples.detector() if source == "sample" else hub.locate(source)).read_bytes()
    )
    digest = hashlib.sha256(b"levelled" + detector + data.face.encode())
    for _, path in photos:
        status = path.stat()
        digest.update(ascii((str(path), status.st_size, status.st_mtime_ns)).encode())
    crops = cache / f"{digest.hexdigest()[:32]}.{cipher.tag}.crops"
    index = crops.with_suffix(".index")  # written last, so it vouches for the crops
    cache.mkdir(mode=0o700, parents=True, exist_ok=True)
    for earlier in cache.glob("*.crops"):  # whose index, with the names, was once kept in the clear
        earlier.with_suffix(".json").unlink(missing_ok=True)
    with FileLock(crops.with_suffix(".lock")):
        with suppress(FileNotFoundError, CryptoError):
            found = json.loads(cipher.decrypt(index.read_bytes(), b"index"))
            if crops.stat().st_size == len(found["owners"]) * CROP_BYTES:
                return crops, found
        index.unlink(missing_ok=True)
        finder, found = Detector(detector), {"owners": [], "skipped": []}
        results = each_photo(
            _aligned_crop if data.aligned else lambda path: finder.crop(path, data.face),
            (path for _, path in photos),
        )
        crops.touch(mode=0o600)
        with crops.open("wb") as file:
            for crop, (name, path) in zip(
                track(results, f"Aligning {folder.name}", len(photos)), photos, strict=True
            ):
                if isinstance(crop, PhotoError):
                    found["skipped"].append([str(path), str(crop)])
                else:
                    file.write(cipher.encrypt(crop.tobytes()))
                    found["owners"].append(name)
            file.flush()
            os.fsync(file.fileno())
        write_atomic(index, cipher.encrypt(json.dumps(found).encode(), b"index"), mode=0o600)
    return crops, found


@dataclass(frozen=True, eq=False)
class Faces:
    """Crops on disk. Only `places`, the (file, row) of each crop, and `labels` are in memory."""

    files: list[Path]
    places: np.ndarray
    labels: np.ndarray
    names: np.ndarray
    skipped: list[tuple[str, str]]
    cipher: Keyring

    @classmethod
    def load(cls, folders: Sequence[Path], data: Data, cache: Path, key: Key | None = None) -> Self:
        """Subfolders of the same name, in any of the folders, are one person."""
        cipher = Keyring(key, b"cache")
        files, indexes = zip(*(_align_folder(folder, data, cache, cipher) for folder in folders), strict=True)
        skipped = [(path, reason) for index in indexes for path, reason in index["skipped"]]
        counts = [len(index["owners"]) for index in indexes]
        if sum(counts) < 2:
            first = "".join(f" Skipped {path}: {reason}" for path, reason in skipped[:1])
            raise TrainingError(f"Training needs photos of faces, and {folders[0]} has {counts[0]}.{first}")
        places = np.concatenate([np.c_[np.full(n, file), np.arange(n)] for file, n in enumerate(counts)])
        owners = np.array([name for index in indexes for name in index["owners"]], dtype=object)
        names, labels = np.unique(owners, return_inverse=True)
        return cls(list(files), places, labels, names, skipped, cipher)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, indices: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        """Crops (*indices.shape,112,112,3) and their labels."""
        crops = [self._read(self.files[file], row) for file, row in self.places[indices.ravel()].tolist()]
        pixels = np.stack(crops).reshape(*indices.shape, *CROP)
        return torch.from_numpy(pixels), torch.tensor(self.labels[indices])

    def _read(self, file: Path, row: int) -> np.ndarray:
        stored = np.fromfile(file, np.uint8, CROP_BYTES, offset=row * CROP_BYTES)
        try:
            return np.frombuffer(self.cipher.decrypt(stored.tobytes()), np.uint8)
        except CryptoError:
            raise TrainingError(f"{file} is damaged. Delete it, and the photos are aligned again.") from None

    def tracked(self, size: int, order: np.ndarray, label: str) -> Iterable[torch.Tensor]:
        """`batches`, with a progress bar."""
        return track(self.batches(size, order), label, batch_count(len(order), size))

    def batches(self, size: int, indices: np.ndarray | None = None) -> Iterator[torch.Tensor]:
        indices = np.arange(len(self)) if indices is None else indices
        return (self[indices[start : start + size]][0] for start in range(0, len(indices), size))

    def draw(self, count: int, balance: float, seed: Sequence[int]) -> np.ndarray:
        """Shuffled indices in which each photo comes about equally often or, at `balance` 1, each person."""
        generator = np.random.default_rng(seed)
        ends = np.cumsum(np.bincount(self.labels)[self.labels] ** -float(balance))
        marks = (np.arange(count) + generator.random()) * (ends[-1] / count)
        return generator.permutation(np.searchsorted(ends, marks).clip(max=len(self) - 1))

    def subset(self, chosen: np.ndarray) -> Self:
        people, labels = np.unique(self.labels[chosen], return_inverse=True)
        return replace(self, places=self.places[chosen], labels=labels, names=self.names[people])

    def hold_out(self, count: int | None) -> tuple[Self, Self | None]:
        """The rest, and `count` people of the first folder, chosen by a hash of their names."""
        eligible = np.flatnonzero(np.bincount(self.labels[self.places[:, 0] == 0]) >= 2)
        if count is None:
            count = min(64, len(eligible) // 5) if len(eligible) >= 10 else 0
        if count == 0:
            return self, None
        if not 2 <= count <= min(len(eligible), len(self.names) - 2):
            raise RecipeError(
                f"data.validation_people is {count}. It must be 0, or at least 2 and leave 2 people to train "
                f"on; the first folder has {len(eligible)} people with two or more photos."
            )
        held = sorted(
            eligible, key=lambda person: hashlib.sha256(ascii(self.names[person]).encode()).digest()
        )[:count]
        photos = [np.flatnonzero(self.labels == person)[:VALIDATION_PHOTOS] for person in held]
        return self.subset(~np.isin(self.labels, held)), self.subset(np.concatenate(photos))
