"""From packets to signatures, in ONNX Runtime."""

import os
from collections.abc import Iterable
from functools import partial
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from pyprivface.batches import map_batches
from pyprivface.errors import InputError, MismatchError
from pyprivface.kernels import cuda
from pyprivface.models.runtime import open_session
from pyprivface.release import ENCODER, Release
from pyprivface.sealing.packet import Packet
from pyprivface.sealing.signature import Signature


class Encoder:
    """Safe to share between threads and processes. `device` is 'cpu', 'cuda' or 'cuda:N'."""

    def __init__(self, release: Release, *, device: str = "cpu", threads: int | None = None) -> None:
        self.release = release
        self._options = device, threads
        self._gpu = cuda.device_index(device)
        self._sessions: dict[int, Any] = {}
        # Faces in one run: few enough for a CPU's cache, or for a GPU's memory.
        self._batch = (4 if self._gpu is None else 256) // (4 if release.profile.layout.upsampled else 1)
        self._session()

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Encoder, device=self._options[0], threads=self._options[1]), (self.release,)

    @overload
    def encode(self, packets: Packet) -> Signature: ...
    @overload
    def encode(self, packets: Iterable[Packet]) -> list[Signature]: ...
    def encode(self, packets: Packet | Iterable[Packet]) -> Signature | list[Signature]:
        """A signature for a packet, or a list for a list."""
        if isinstance(packets, Packet) or not isinstance(packets, Iterable):
            return self.encode([packets])[0]
        rows = [self._values(packet) for packet in packets]
        batches = (cuda.stack(rows[at : at + self._batch]) for at in range(0, len(rows), self._batch))
        return [signature for batch in batches for signature in self._signatures(self.encode_values(batch))]

    def encode_values(self, values: Any) -> NDArray[np.float32]:
        """(N, *profile.shape) int8, on the host or a GPU -> (N, dimension) unit vectors on the host."""
        shape = self.release.profile.shape
        if self._gpu is None or not cuda.on_gpu(values):
            values = cuda.to_host(values)
        self._require_own_gpu(values)
        if tuple(values.shape[1:]) != shape or cuda.dtype_name(values) != "int8":
            raise InputError(
                f"This encoder takes int8 values of shape {shape} for each face, as protect gives."
            )
        vectors = np.empty((len(values), self.release.dimension), np.float32)
        for at in range(0, len(values), self._batch):
            vectors[at : at + self._batch] = self._run(values[at : at + self._batch])
        return vectors

    def encode_crops(self, crops: NDArray[np.uint8], *, label: str = "") -> NDArray[np.float32]:
        """(N, 112, 112, 3) -> (N, dimension), each crop through a fresh packet. A label shows progress."""
        protect = self.release.profile.protect
        return map_batches(lambda batch: self.encode_values(protect(batch)), crops, self._batch, label)

    def _signatures(self, vectors: NDArray[np.float32]) -> list[Signature]:
        """Poor ones are marked here, since nobody can tell them once they are locked."""
        fingerprint, refused = self.release.fingerprint, self.release.thresholds.refused(vectors)
        return [
            Signature(vector, fingerprint, poor=bool(poor))
            for vector, poor in zip(vectors, refused, strict=True)
        ]

    def _values(self, packet: Packet) -> Any:
        if not isinstance(packet, Packet):
            raise InputError(
                f"This is a {type(packet).__name__}, not a packet. Use Capture.protect or Packet.unseal."
            )
        profile = self.release.profile
        if packet.fingerprint != profile.fingerprint or tuple(packet.values.shape) != profile.shape:
            raise MismatchError(
                f"This packet is of profile {packet.fingerprint.hex()}, and the release has "
                f"{profile.fingerprint.hex()}. Capture and encode with the same release."
            )
        if self._gpu is None:
            return cuda.to_host(packet.values)
        self._require_own_gpu(packet.values)
        return packet.values

    def _require_own_gpu(self, values: Any) -> None:
        if cuda.on_gpu(values) and (found := cuda.gpu_of(values)) != self._gpu:
            raise InputError(
                f"These values are on cuda:{found}, and the encoder is on cuda:{self._gpu}. Move them, or "
                f"make the encoder with device='cuda:{found}'."
            )

    def _run(self, values: Any) -> NDArray[np.float32]:
        session = self._session()
        if not cuda.on_gpu(values):
            return session.run(None, {"packet": values})[0]
        tensor = cuda.settled(values)  # ONNX Runtime works on a stream of its own
        binding = session.io_binding()
        binding.bind_input("packet", "cuda", tensor.device, np.int8, tuple(values.shape), tensor.pointer)
        binding.bind_output("signature")
        session.run_with_iobinding(binding)
        return binding.copy_outputs_to_cpu()[0]

    def _session(self) -> Any:
        """A session's threads do not survive a fork, so each process has its own."""
        if os.getpid() not in self._sessions:
            device, threads = self._options
            self._sessions[os.getpid()] = open_session(self.release.read(ENCODER), threads, device)
        return self._sessions[os.getpid()]
