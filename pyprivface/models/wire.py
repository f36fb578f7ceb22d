"""Finds tensors that an ONNX file keeps in other files, without the onnx package, which clients lack."""

from collections.abc import Iterator

from pyprivface.errors import FormatError

# For each message of onnx.proto that can lead to a tensor: field number -> that field's message.
_ROUTES = {
    "model": {7: "graph", 20: "training", 25: "function"},
    "training": {1: "graph", 2: "graph"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
    "tensor": {13: "external"},
}


def _fields(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    """The length-delimited fields of a protocol buffer."""
    at = 0

    def varint() -> int:
        nonlocal at
        value = 0
        for shift in range(0, 70, 7):
            value, at = value | (message[at] & 0x7F) << shift, at + 1
            if message[at - 1] < 0x80:
                return value
        raise IndexError

    while at < len(message):
        number, wire_type = divmod(varint() & 0xFFFFFFFF, 8)
        if wire_type == 0:
            varint()
            continue
        size = varint() if wire_type == 2 else {1: 8, 5: 4}[wire_type]
        if wire_type == 2:
            yield number, message[at : at + size]
        at += size


def require_self_contained(model: bytes, name: str) -> None:
    """A runtime would read external tensors from wherever the file points, past any digest."""
    pending = [("model", memoryview(model))]
    try:
        while pending:
            kind, message = pending.pop()
            if kind == "external":
                raise FormatError(f"{name} keeps tensors in other files. Export it again as one file.")
            pending += [(_ROUTES[kind][n], inner) for n, inner in _fields(message) if n in _ROUTES[kind]]
    except (IndexError, KeyError):
        raise FormatError(f"{name} is not an ONNX model. Export the release again.") from None
