"""Running YuNet on inputs of any size: in ONNX Runtime, which is faster, or else in OpenCV."""

import os
import threading
from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyprivface._native import DETECTOR_OUTPUTS, MAX_DETECTOR_THREADS, SMALL_DETECTOR_INPUT
from pyprivface.errors import ModelError
from pyprivface.kernels import thread_count
from pyprivface.models.runtime import open_session
from pyprivface.models.wire import without_shapes

Floats = NDArray[np.float32]


def _not_yunet(error: Exception) -> ModelError:
    return ModelError(f"This detector cannot be run. Use YuNet's ONNX file. ({error})")


class RuntimeNetwork:
    def __init__(self, model: bytes) -> None:
        self._model = model
        self._sessions: dict[tuple[int, int], Any] = {}

    def __call__(self, picture: Floats) -> Sequence[Floats]:
        threads = 1 if picture.size <= SMALL_DETECTOR_INPUT else min(thread_count(), MAX_DETECTOR_THREADS)
        key = os.getpid(), threads  # a session's threads do not survive a fork
        try:
            if key not in self._sessions:
                self._sessions[key] = open_session(without_shapes(self._model), threads)
            return self._sessions[key].run(DETECTOR_OUTPUTS, {"input": picture})
        except Exception as error:  # its errors share no narrower base
            raise _not_yunet(error) from None


class OpenCvNetwork:
    def __init__(self, model: bytes) -> None:
        self._model = np.frombuffer(model, np.uint8)
        self._local = threading.local()

    def __call__(self, picture: Floats) -> Sequence[Floats]:
        import cv2

        if not hasattr(self._local, "network_for"):
            # One for each thread and recent shape, as a change of shape is slow.
            self._local.network_for = lru_cache(6)(lambda _: cv2.dnn.readNetFromONNX(self._model))
        try:
            network = self._local.network_for(picture.shape)
            network.setInput(picture)
            return network.forward(DETECTOR_OUTPUTS)
        except cv2.error as error:
            raise _not_yunet(error) from None


def fastest_network(model: bytes) -> RuntimeNetwork | OpenCvNetwork:
    return RuntimeNetwork(model) if find_spec("onnxruntime") else OpenCvNetwork(model)
