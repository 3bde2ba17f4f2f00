"""MATLAB's `.mat` files. SciPy believes the sizes that a file declares, so they are checked."""

import io
import math
import struct
import zlib
from collections.abc import Iterator
from typing import Any

from eneros_llm.domain import InputError
from eneros_llm.grid.io.files import MAX_NESTING, ReadBudget

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_DATA_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CELL, _STRUCT, _OBJECT, _SPARSE, _FUNCTION, _OPAQUE = 1, 2, 3, 5, 16, 17
_LEADING_PARTS = {_CELL: 3, _STRUCT: 5, _OBJECT: 6, _FUNCTION: 3, _OPAQUE: 4}
"""For what holds other matrices: how many parts come before them."""
_COMPLEX = 0x800


def read_variables(data: bytes) -> dict[str, Any]:
    from scipy.io import loadmat

    order = {b"\x00\x01IM": "<", b"\x01\x00MI": ">"}.get(data[124:_HEADER_BYTES])
    if not order:
        raise InputError("it is not a MAT-file of version 5 to 7. Save it with save(..., '-v7')")
    budget, plain = ReadBudget(), [data[:_HEADER_BYTES]]
    for kind, body in _parts(memoryview(data)[_HEADER_BYTES:], order):
        if kind == _COMPRESSED:
            kind, body = _unpacked(body, order, budget)
        _require(kind == _MATRIX)
        _check_matrix(body, order, 1)
        plain += [struct.pack(f"{order}II", kind, len(body)), bytes(body)]
    return dict(loadmat(io.BytesIO(b"".join(plain)), simplify_cells=True))


def _require(sound: object) -> None:
    if not sound:
        raise InputError("it is damaged. Save it again from MATLAB or Octave")


def _unpacked(packed: memoryview, order: str, budget: ReadBudget) -> tuple[int, memoryview]:
    stream = zlib.decompressobj()
    kind, size = struct.unpack(f"{order}II", stream.decompress(packed, 8))
    budget.take(size)
    body = stream.decompress(stream.unconsumed_tail, size + 1)
    _require(len(body) == size and stream.eof)
    return kind, memoryview(body)


def _parts(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    at = 0
    while at < len(data):
        kind, size = struct.unpack_from(f"{order}II", data, at)
        if small := kind >> 16:  # up to four bytes share the tag's own eight
            _require(small <= 4 and kind & 0xFFFF in _DATA_TYPES)
            yield kind & 0xFFFF, data[at + 4 : at + 4 + small]
            at += 8
        else:
            _require(at + 8 + size <= len(data))
            yield kind, data[at + 8 : at + 8 + size]
            at += 8 + size + (0 if kind == _COMPRESSED else -size % 8)


def _check_matrix(data: memoryview, order: str, depth: int) -> None:
    if depth > MAX_NESTING:
        raise InputError(
            "it is nested more than {most} deep. Save the case alone", most=MAX_NESTING
        )
    if not (parts := list(_parts(data, order))):
        return
    flags, _ = struct.unpack(f"{order}II", parts[0][1])
    kind = flags & 0xFF
    leading = _LEADING_PARTS.get(kind, (6 if kind == _SPARSE else 4) + bool(flags & _COMPLEX))
    inner = parts[leading:]
    _require(len(parts) >= leading and all(part in _DATA_TYPES for part, _ in parts[:leading]))
    _require(all(part == _MATRIX for part, _ in inner))
    count = 1
    if kind != _OPAQUE:
        sides = struct.unpack(f"{order}{len(parts[1][1]) // 4}i", parts[1][1])
        _require(2 <= len(sides) <= MAX_NESTING and min(sides) >= 0)
        count = math.prod(sides)
        _require(kind == _SPARSE or count <= len(data))
    if kind in (_STRUCT, _OBJECT):
        (name_length,) = struct.unpack(f"{order}i", parts[leading - 2][1])
        count *= len(parts[leading - 1][1]) // max(name_length, 1)
    _require(len(inner) == (count if kind in _LEADING_PARTS else 0))
    for _, body in inner:
        _check_matrix(body, order, depth + 1)
