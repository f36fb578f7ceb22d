"""An encoder at a chosen precision, checked against the parts that it was made from."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from pyprivface import testing
from pyprivface.batches import batches, spread_evenly
from pyprivface.errors import ModelError
from pyprivface.export import checks
from pyprivface.export.linear_stem import linear_stem
from pyprivface.models import graph
from pyprivface.models.backbone import takes_packets
from pyprivface.models.builder import item_shape
from pyprivface.models.normalise import standardise
from pyprivface.models.precision import quantize, quantize_stem, store_weights
from pyprivface.models.runtime import open_session
from pyprivface.models.wire import require_self_contained
from pyprivface.profile import Profile

QUANTIZING_CROPS = 256


def run(session: Any, batch: NDArray[Any]) -> NDArray[np.float32]:
    return session.run(None, {session.get_inputs()[0].name: batch})[0]


def _unit(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-20)


def choose_stem(
    profile: Profile, backbone: onnx.ModelProto, crops: NDArray[np.uint8]
) -> onnx.ModelProto | None:
    """The profile's own, a linear one fitted on the crops, or none for a backbone that takes packets."""
    if takes_packets(backbone):
        stem = None
    elif profile.stem:
        require_self_contained(profile.stem, "The profile's stem")
        stem = standardise(onnx.load_from_string(profile.stem))
    else:
        stem = linear_stem(profile, crops)
    if (shape := item_shape((stem or backbone).graph.input[0])) != profile.shape:
        raise ModelError(
            f"This model takes packets of shape {shape}, and the profile sends {profile.shape}. Use the "
            "profile that it was trained with."
        )
    return stem


def _calibration_packets(profile: Profile, crops: NDArray[np.uint8]) -> Iterator[NDArray[np.int8]]:
    """Their noise is seeded, so that the same photos give the same encoder, and its galleries keep opening.

    They go no further than this export, and of all that they show the encoder keeps each layer's range.
    """
    for number, batch in enumerate(batches(spread_evenly(crops, at_most=QUANTIZING_CROPS), 4)):
        yield testing.protect(profile, batch, number.to_bytes(32, "little"))


def assemble(
    profile: Profile,
    stem: onnx.ModelProto | None,
    backbone: onnx.ModelProto,
    crops: NDArray[np.uint8],
    *,
    precision: str,
    mirror: bool,
) -> bytes:
    """The bytes of encoder.onnx."""
    mirror = mirror and stem is not None
    front = partial(run, open_session(stem)) if stem else np.asarray
    back = partial(run, open_session(backbone))

    def source(values: NDArray[np.int8]) -> NDArray[np.float32]:
        """The parts as they came, one after the other."""
        x = front(values)
        views = [x, x[..., ::-1].copy()] if mirror else [x]
        return _unit(np.sum([_unit(back(view)) for view in views], axis=0))

    if precision == "int8":
        backbone = quantize(backbone, map(front, _calibration_packets(profile, crops)))
        stem = stem and quantize_stem(stem, _calibration_packets(profile, crops))
    model = graph.encoder(stem, backbone, mirror=mirror)
    if precision != "fp32":
        model = store_weights(model, precision)
    facts = {"profile": profile.fingerprint.hex(), "layout": profile.layout, "precision": precision}
    facts |= {"epsilon_total": repr(profile.epsilon_total), "mirror": str(mirror).lower()}
    onnx.helper.set_model_props(model, facts)
    try:
        onnx.checker.check_model(model)
    except onnx.checker.ValidationError as error:
        raise ModelError(f"The encoder fails ONNX's checker. Export the backbone again. ({error})") from None

    data = model.SerializeToString()
    seven = profile.protect(crops[np.linspace(0, len(crops) - 1, 7).astype(int)])
    checks.require_faithful(partial(run, open_session(data)), source, seven, precision)
    return data
