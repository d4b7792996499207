"""What numba does not do by itself: add a short row in vector lanes, keep a sum in registers, read
eight bytes from anywhere, and test or copy a block of bytes at once.

None of them checks its indices.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from encoders.kernel import Bytes, Floats, inlined

LANES = 16
BLOCK = 32
"""Bytes that `bytes_between` tests."""

_CACHE_LINE = 64
_WIDEST_SUM = 2 * LANES


@inlined
def add_row(
    target: Floats,
    into: int,
    source: NDArray[Any],
    row: int,
    scale: np.float32,
    width: int,
) -> None:
    """`target[into] += scale * source[row]`, for rows `width` long: a multiple of `LANES`.

    The source is float32, int16 or int8.
    """
    for column in range(0, width, LANES):
        to, start = np.int64(into) * width + column, np.int64(row) * width + column
        _add_lanes(target, to, source, start, np.float32(scale))


@inlined
def add_pair(target: Floats, into: int, source: NDArray[Any], row: int, scale: np.float32) -> None:
    """`add_row` for rows of two."""
    _add_two(target, 2 * np.int64(into), source, 2 * np.int64(row), np.float32(scale))


@inlined
def copy_blocks(data: Bytes, start: int, end: int, out: Bytes, size: int) -> int:
    """Append `data[start:end]` to `out[:size]`, and return the new size.

    Both must have a block to spare: up to that much is copied past the end.
    """
    copy_block(data, start, out, size)
    for step in range(BLOCK, end - start, BLOCK):
        copy_block(data, start + step, out, size + step)
    return size + end - start


def aligned(table: Floats) -> Floats:
    """A copy whose rows straddle no more cache lines than they fill."""
    room = np.empty(table.nbytes + _CACHE_LINE, np.uint8)
    start = -room.ctypes.data % _CACHE_LINE
    copy = room[start : start + table.nbytes].view(np.float32).reshape(table.shape)
    copy[:] = table
    return copy


def _adder(lanes: int) -> Any:
    def type_add(_: Any, target: Any, to: Any, source: Any, start: Any, scale: Any) -> Any:
        contiguous = target.layout == source.layout == "C"
        known = (types.float32, types.int16, types.int8)
        if contiguous and target.dtype == types.float32 and source.dtype in known:
            return types.void(target, to, source, start, scale), partial(_emit_add, lanes)
        return None

    return intrinsic(type_add)


def _emit_add(lanes: int, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    def lanes_at(position: int) -> Any:
        array = context.make_array(signature.args[position])(context, builder, arguments[position])
        first = builder.gep(array.data, [arguments[position + 1]])
        item = context.get_value_type(signature.args[position].dtype)
        return builder.bitcast(first, ir.VectorType(item, lanes).as_pointer())

    floats, index = ir.VectorType(ir.FloatType(), lanes), ir.IntType(32)
    target, added = lanes_at(0), builder.load(lanes_at(2), align=1)
    if added.type != floats:
        added = builder.sitofp(added, floats)
    scale = builder.insert_element(floats(None), arguments[4], index(0))
    scales = builder.shuffle_vector(scale, scale, ir.VectorType(index, lanes)(None))
    scaled = builder.fmul(added, scales, flags=["contract"])
    total = builder.fadd(builder.load(target, align=1), scaled, flags=["contract"])
    builder.store(total, target, align=1)


def _type_sum(_: Any) -> Any:
    return types.Array(types.float32, 1, "C")(), _emit_sum


def _emit_sum(context: Any, builder: Any, signature: Any, _: Any) -> Any:
    floats = ir.ArrayType(ir.VectorType(ir.FloatType(), LANES), _WIDEST_SUM // LANES)
    room = cgutils.alloca_once(builder, floats)
    builder.store(floats(None), room)
    array = context.make_array(signature.return_type)(context, builder)
    size, step = (context.get_constant(types.intp, number) for number in (_WIDEST_SUM, 4))
    first = builder.bitcast(room, ir.FloatType().as_pointer())
    context.populate_array(
        array, data=first, shape=[size], strides=[step], itemsize=step, meminfo=None
    )
    return array._getvalue()


def _type_word(_: Any, buffer: Any, at: Any) -> Any:
    return (types.uint64(buffer, at), _emit_word) if buffer.layout == "C" else None


def _emit_word(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    first = builder.gep(array.data, [arguments[1]])
    return builder.load(builder.bitcast(first, ir.IntType(64).as_pointer()), align=1)


def _type_between(_: Any, buffer: Any, at: Any, low: Any, high: Any) -> Any:
    signature = types.uint64(buffer, types.int64, types.uint8, types.uint8)
    return (signature, _emit_between) if buffer.layout == "C" else None


def _emit_between(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    buffer, at, low, high = arguments
    block, index = ir.VectorType(ir.IntType(8), BLOCK), ir.IntType(32)

    def in_every_lane(byte: Any) -> Any:
        first = builder.insert_element(block(None), byte, index(0))
        return builder.shuffle_vector(first, first, ir.VectorType(index, BLOCK)(None))

    start = builder.gep(context.make_array(signature.args[0])(context, builder, buffer).data, [at])
    loaded = builder.load(builder.bitcast(start, block.as_pointer()), align=1)
    above = builder.sub(loaded, in_every_lane(low))
    inside = builder.icmp_unsigned("<=", above, in_every_lane(builder.sub(high, low)))
    return builder.zext(builder.bitcast(inside, ir.IntType(BLOCK)), ir.IntType(64))


def _type_copy(_: Any, source: Any, start: Any, target: Any, to: Any) -> Any:
    signature = types.void(source, types.int64, target, types.int64)
    return (signature, _emit_copy) if source.layout == target.layout == "C" else None


def _emit_copy(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    def block_at(position: int) -> Any:
        array = context.make_array(signature.args[position])(context, builder, arguments[position])
        first = builder.gep(array.data, [arguments[position + 1]])
        return builder.bitcast(first, ir.VectorType(ir.IntType(8), BLOCK).as_pointer())

    builder.store(builder.load(block_at(0), align=1), block_at(2), align=1)


def _type_count(_: Any, bits: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


_add_lanes: Callable[..., None] = _adder(LANES)
_add_two: Callable[..., None] = _adder(2)

new_sum: Callable[[], Floats] = intrinsic(_type_sum)
"""A row of 32 zeros on the stack, for `add_row`. It must not outlive the kernel that makes it."""

word_at: Callable[[Bytes, Any], np.uint64] = intrinsic(_type_word)
"""The eight bytes from `buffer[at]` on, the first of them lowest."""

bytes_between: Callable[[Bytes, Any, Any, Any], np.uint64] = intrinsic(_type_between)
"""`(buffer, at, low, high)`: bit `i` says whether `low <= buffer[at + i] <= high`."""

copy_block: Callable[[NDArray[Any], Any, NDArray[Any], Any], None] = intrinsic(_type_copy)
"""`(source, start, target, to)`: copy `BLOCK` bytes. The places count items."""

count_bits: Callable[[np.uint64], int] = intrinsic(_type_count)
"""How many of them are set."""
