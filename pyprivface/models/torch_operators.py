"""ONNX operators in PyTorch. Inputs arrive by position and attributes by name.

An argument that moved from attribute to input between opsets keeps its name, so one function
serves both.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor
from torch.nn import functional

Numbers = Tensor | Sequence[int]


def _list(values: Numbers) -> list[int]:
    return values.tolist() if isinstance(values, Tensor) else list(values)


def _last_axis_first(pads: Sequence[int]) -> list[int]:
    """ONNX lists all starts and then all ends; PyTorch lists pairs, from the last axis."""
    rank = len(pads) // 2
    return [pad for axis in reversed(range(rank)) for pad in (pads[axis], pads[rank + axis])]


def _padded(
    x: Tensor,
    kernel: Sequence[int],
    fill: float,
    *,
    strides: Sequence[int] = (1, 1),
    dilations: Sequence[int] = (1, 1),
    pads: Sequence[int] = (0, 0, 0, 0),
    auto_pad: str = "NOTSET",
    **_: Any,
) -> tuple[Tensor, dict[str, Any]]:
    """Pad by hand what PyTorch's symmetric `padding` cannot; return the window's arguments."""
    if auto_pad.startswith("SAME"):
        sizes = zip(x.shape[2:], kernel, strides, dilations, strict=True)
        totals = [max((math.ceil(n / s) - 1) * s + (k - 1) * d + 1 - n, 0) for n, k, s, d in sizes]
        starts = [(total + (auto_pad == "SAME_LOWER")) // 2 for total in totals]
        pads = starts + [total - start for total, start in zip(totals, starts, strict=True)]
    if pads[:2] != pads[2:]:
        x, pads = functional.pad(x, _last_axis_first(pads), value=fill), (0, 0)
    return x, {"stride": tuple(strides), "padding": tuple(pads[:2])}


def channels_last(x: Tensor) -> Tensor:
    """The memory order in which convolutions are fastest, by steps that `vmap` supports."""
    return x.movedim(1, -1).contiguous().movedim(-1, 1)


def conv(x: Tensor, weight: Tensor, bias: Tensor | None = None, group: int = 1, **a: Any) -> Tensor:
    x, window = _padded(channels_last(x), weight.shape[2:], 0, **a)
    if weight.shape[2:] == (1, 1) and not any(window["padding"]):
        # oneDNN's backward pass crashes on a narrow, strided 1x1 convolution with channels last.
        rows, columns = window.pop("stride")
        x = x[..., ::rows, ::columns]
    return functional.conv2d(x, weight, bias, dilation=a.get("dilations", 1), groups=group, **window)


def conv_transpose(x: Tensor, weight: Tensor, bias: Tensor | None = None, **a: Any) -> Tensor:
    full = functional.conv_transpose2d(
        x,
        weight,
        bias,
        stride=a.get("strides", 1),
        output_padding=a.get("output_padding", 0),
        groups=a.get("group", 1),
        dilation=a.get("dilations", 1),
    )
    return functional.pad(full, [-pad for pad in _last_axis_first(a.get("pads", [0] * 4))])


def max_pool(x: Tensor, kernel_shape: list[int], ceil_mode: int = 0, **a: Any) -> Tensor:
    x, window = _padded(x, kernel_shape, -math.inf, **a)
    return functional.max_pool2d(
        x, kernel_shape, dilation=a.get("dilations", 1), ceil_mode=bool(ceil_mode), **window
    )


def average_pool(x: Tensor, kernel_shape: list[int], ceil_mode: int = 0, **a: Any) -> Tensor:
    def pooled(values: Tensor) -> Tensor:
        values, window = _padded(values, kernel_shape, 0, **a)
        return functional.avg_pool2d(values, kernel_shape, ceil_mode=bool(ceil_mode), **window)

    has_padding = any(a.get("pads", ())) or a.get("auto_pad", "").startswith("SAME")
    if a.get("count_include_pad") or not has_padding:
        return pooled(x)
    return pooled(x) / pooled(torch.ones_like(x[:1, :1]))


def batch_norm(x: Tensor, scale: Tensor, shift: Tensor, mean: Tensor, var: Tensor, **a: Any) -> Tensor:
    """Always by the stored statistics, so no sample ever affects another."""
    gain = scale * torch.rsqrt(var + a.get("epsilon", 1e-5))
    shape = (-1, *[1] * (x.ndim - 2))
    return torch.addcmul((shift - mean * gain).view(shape).to(x), x, gain.view(shape).to(x))


def layer_norm(x: Tensor, scale: Tensor, shift: Tensor | None = None, **a: Any) -> Tensor:
    shape = x.shape[a.get("axis", -1) :]
    return functional.layer_norm(x, shape, scale, shift, a.get("epsilon", 1e-5))


def gemm(x: Tensor, y: Tensor, bias: Tensor | float = 0.0, **a: Any) -> Tensor:
    product = (x.T if a.get("transA") else x) @ (y.T if a.get("transB") else y)
    result: Tensor = a.get("alpha", 1.0) * product + a.get("beta", 1.0) * bias
    return result


def pad(
    x: Tensor, pads: Numbers, value: Any = None, axes: Tensor | None = None, mode: str = "constant"
) -> Tensor:
    given, full = _list(pads), [0] * 2 * x.ndim
    for i, axis in enumerate(range(x.ndim) if axes is None else _list(axes)):
        full[axis % x.ndim], full[axis % x.ndim + x.ndim] = given[i], given[i + len(given) // 2]
    if mode == "constant":
        return functional.pad(x, _last_axis_first(full), value=float(value or 0))
    modes = {"edge": "replicate", "reflect": "reflect", "wrap": "circular"}
    return functional.pad(x, _last_axis_first(full)[:4], mode=modes[mode])


def slice_(
    x: Tensor,
    starts: Numbers,
    ends: Numbers,
    axes: Numbers | None = None,
    steps: Numbers | None = None,
) -> Tensor:
    for i, (start, end) in enumerate(zip(_list(starts), _list(ends), strict=True)):
        axis = i if axes is None else int(axes[i]) % x.ndim
        chosen = slice(start, end, 1 if steps is None else int(steps[i]))
        if chosen.step > 0:
            x = x[(slice(None),) * axis + (chosen,)]
        else:
            x = x.index_select(axis, torch.tensor(range(x.shape[axis])[chosen], device=x.device))
    return x


def split(x: Tensor, split: Numbers | None = None, axis: int = 0, num_outputs: int = 1) -> Any:
    return x.chunk(num_outputs, axis) if split is None else torch.split(x, _list(split), axis)


def reshape(x: Tensor, shape: Tensor, allowzero: int = 0) -> Tensor:
    return x.reshape([n if n or allowzero else x.shape[i] for i, n in enumerate(_list(shape))])


def unsqueeze(x: Tensor, axes: Numbers) -> Tensor:
    rank = x.ndim + len(axes)
    return reduce(torch.unsqueeze, sorted(axis % rank for axis in _list(axes)), x)


def resize(x: Tensor, _roi: Any = None, scales: Any = None, sizes: Any = None, **a: Any) -> Tensor:
    size = _list(sizes if sizes is not None else (scales.cpu() * torch.tensor(x.shape)).long())[2:]
    transform = a.get("coordinate_transformation_mode", "half_pixel")
    if a.get("mode", "nearest") == "nearest":
        for axis, count in enumerate(size, 2):
            centre = 0.5 * ("half_pixel" in transform)
            at = (torch.arange(count, device=x.device) + centre) * (x.shape[axis] / count) - centre
            at = at.floor() if a.get("nearest_mode") == "floor" else (at - 0.5).ceil()
            x = x.index_select(axis, at.long().clamp(0, x.shape[axis] - 1))
        return x
    return functional.interpolate(x, size, mode="bi" + a["mode"], align_corners=transform == "align_corners")


def depth_to_space(x: Tensor, blocksize: int, mode: str = "DCR") -> Tensor:
    if mode == "DCR":
        x = x.unflatten(1, (blocksize**2, -1)).transpose(1, 2).flatten(1, 2)
    return functional.pixel_shuffle(x, blocksize)


def space_to_depth(x: Tensor, blocksize: int) -> Tensor:
    return (
        functional.pixel_unshuffle(x, blocksize)
        .unflatten(1, (-1, blocksize**2))
        .transpose(1, 2)
        .flatten(1, 2)
    )


def _reduce(
    how: Callable[..., Tensor], x: Tensor, axes: Numbers | None = None, keepdims: int = 1, **_: Any
) -> Tensor:
    return how(x, dim=list(range(x.ndim)) if axes is None else _list(axes), keepdim=bool(keepdims))


def _divide(x: Tensor, y: Tensor) -> Tensor:
    return torch.div(x, y, rounding_mode=None if x.is_floating_point() else "trunc")


def _cast(x: Tensor, to: int, **_: Any) -> Tensor:
    return x.to(torch.from_numpy(np.empty(0, onnx.helper.tensor_dtype_to_np_dtype(to))).dtype)


SAME_NAME = """Abs Add Ceil Cos Erf Exp Floor Greater Less Log MatMul Mul Neg Pow Reciprocal Relu Round
Sigmoid Sin Sqrt Sub Tanh Where"""
OPERATORS: dict[str, Callable[..., Any]] = {
    **{name: getattr(torch, name.lower()) for name in SAME_NAME.split()},
    "AveragePool": average_pool,
    "BatchNormalization": batch_norm,
    "Cast": _cast,
    "Clip": lambda x, min=None, max=None: x.clamp(min, max),
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "ConstantOfShape": lambda shape, value: value.reshape(()).expand(_list(shape)),
    "Conv": conv,
    "ConvTranspose": conv_transpose,
    "DepthToSpace": depth_to_space,
    "Div": _divide,
    "Dropout": lambda x, *_, **__: x,
    "Einsum": lambda *operands, equation: torch.einsum(equation, *operands),
    "Elu": functional.elu,
    "Equal": torch.eq,
    "Expand": lambda x, shape: x.expand(np.broadcast_shapes(x.shape, _list(shape))),
    "Flatten": lambda x, axis=1: x.reshape(math.prod(x.shape[:axis]), -1),
    "Gather": lambda x, index, axis=0: x[(slice(None),) * (axis % x.ndim) + (index.long(),)],
    "Gelu": functional.gelu,
    "Mish": functional.mish,
    "Gemm": gemm,
    "GlobalAveragePool": lambda x: x.mean((2, 3), keepdim=True),
    "GlobalMaxPool": lambda x: x.amax((2, 3), keepdim=True),
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: (alpha * x + beta).clamp(0, 1),
    "HardSwish": functional.hardswish,
    "Identity": lambda x: x,
    "InstanceNormalization": lambda x, scale, shift, epsilon=1e-5: functional.instance_norm(
        x, weight=scale, bias=shift, eps=epsilon
    ),
    "LRN": lambda x, size, alpha=1e-4, beta=0.75, bias=1.0: functional.local_response_norm(
        x, size, alpha, beta, bias
    ),
    "LayerNormalization": layer_norm,
    "LeakyRelu": lambda x, alpha=0.01: functional.leaky_relu(x, alpha),
    "LpNormalization": lambda x, axis=-1, p=2: functional.normalize(x, p, axis),
    "Max": lambda *parts: reduce(torch.maximum, parts),
    "MaxPool": max_pool,
    "Mod": lambda x, y, fmod=0: torch.fmod(x, y) if fmod else x % y,
    "Mean": lambda *parts: reduce(torch.add, parts) / len(parts),
    "Min": lambda *parts: reduce(torch.minimum, parts),
    "PRelu": lambda x, slope: torch.where(x < 0, slope.to(x) * x, x),
    "Pad": pad,
    "ReduceL2": partial(_reduce, torch.linalg.vector_norm),
    "ReduceMax": partial(_reduce, torch.amax),
    "ReduceMean": partial(_reduce, torch.mean),
    "ReduceSum": partial(_reduce, torch.sum),
    "Reshape": reshape,
    "Resize": resize,
    "Shape": lambda x, start=0, end=None: torch.tensor(x.shape[start:end], device=x.device),
    "Slice": slice_,
    "Softmax": lambda x, axis=-1: x.softmax(axis),
    "Softplus": functional.softplus,
    "SpaceToDepth": space_to_depth,
    "Split": split,
    "Squeeze": lambda x, axes=None: x.squeeze() if axes is None else x.squeeze(_list(axes)),
    "Sum": lambda *parts: reduce(torch.add, parts),
    "Tile": lambda x, repeats: x.repeat(_list(repeats)),
    "Transpose": lambda x, perm=None: x.permute(perm or list(reversed(range(x.ndim)))),
    "Unsqueeze": unsqueeze,
}
