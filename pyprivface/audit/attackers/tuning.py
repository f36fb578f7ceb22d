"""A released ONNX backbone as something that A4 can fine-tune."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyprivface.audit.attackers.evidence import Features, Tuner
from pyprivface.audit.errors import CannotAttackError
from pyprivface.audit.split import Split
from pyprivface.errors import PrivFaceError, needs_extra

EPOCHS = 4
RATE = 3e-5  # low, as an exported graph has no batch statistics left to steady it


def onnx_tuner(model: bytes, images: Callable[[], NDArray[np.uint8]], prepare: Callable[[Any], Any]) -> Tuner:
    """`images()` gives the split's photos, and `prepare` turns a uint8 batch into the graph's input."""

    def tune(split: Split) -> tuple[Features, Features]:
        try:
            with needs_extra("train"):
                import onnx
                import torch

                from pyprivface.audit.attackers.finetune import embed, fine_tune
                from pyprivface.models.torch_module import OnnxModule
            module = OnnxModule(onnx.load_from_string(model))
        except PrivFaceError as error:
            raise CannotAttackError(str(error)) from error
        if not list(module.parameters()):
            raise CannotAttackError("the graph holds no float weights to train; audit its fp32 version")
        module.register_forward_pre_hook(
            lambda _, planes: torch.from_numpy(prepare(planes[0].permute(0, 2, 3, 1).byte().numpy()))
        )
        pixels, gallery = images(), split.gallery
        try:
            head = fine_tune(module, pixels[gallery], split.labels[gallery], epochs=EPOCHS, rate=RATE, seed=0)
        except RuntimeError as error:  # how PyTorch refuses a graph that is fixed to one batch size
            raise CannotAttackError(f"PyTorch cannot train this graph: {error}") from error
        return embed(module, pixels), head

    return tune
