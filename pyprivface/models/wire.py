"""What a client must do to an ONNX file, without the onnx package, which clients lack."""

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


def _fields(message: memoryview) -> Iterator[tuple[int, memoryview, memoryview]]:
    """Each field of a protocol buffer: its number, its contents if it has a length, and all its bytes."""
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
        start = at
        number, wire_type = divmod(varint() & 0xFFFFFFFF, 8)
        size = varint() if wire_type == 2 else 0
        if wire_type == 0:
            varint()
        elif wire_type != 2:
            at += {1: 8, 5: 4}[wire_type]
        yield number, message[at : at + size], message[start : at + size]
        at += size


def _field(number: int, contents: bytes) -> bytes:
    """For a number under 16."""
    size, length = len(contents), bytearray()
    while size >= 0x80:
        length.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([number << 3 | 2, *length, size]) + contents


def _without(message: memoryview, path: tuple[int, ...]) -> bytes:
    """The message without the fields at the end of this path of field numbers."""
    parts: list[bytes | memoryview] = []
    for number, contents, whole in _fields(message):
        if number != path[0]:
            parts.append(whole)
        elif len(path) > 1:
            parts.append(_field(number, _without(contents, path[1:])))
    return b"".join(parts)


def without_shapes(model: bytes) -> bytes:
    """A runtime holds a graph to the shapes that it declares, even if it could take any."""
    graph, inputs, outputs, inner_values = 7, 11, 12, 13
    shape = 2, 1, 2  # type, tensor, shape
    for path in (graph, inputs, *shape), (graph, outputs, *shape), (graph, inner_values):
        model = _without(memoryview(model), path)
    return model


def require_self_contained(model: bytes, name: str) -> None:
    """A runtime would read external tensors from wherever the file points, past any digest."""
    pending = [("model", memoryview(model))]
    try:
        while pending:
            kind, message = pending.pop()
            if kind == "external":
                raise FormatError(f"{name} keeps tensors in other files. Export it again as one file.")
            pending += [(_ROUTES[kind][n], inner) for n, inner, _ in _fields(message) if n in _ROUTES[kind]]
    except (IndexError, KeyError):
        raise FormatError(f"{name} is not an ONNX model. Export the release again.") from None
