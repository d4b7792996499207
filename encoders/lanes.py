"""What numba does not do by itself: add a short row in vector lanes, keep a sum in registers, and
read eight bytes from anywhere. None of them checks its indices."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from encoders.kernel import Bytes, Floats, inlined

LANES = 16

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

    The source is float32 or int8.
    """
    for column in range(0, width, LANES):
        to, start = np.int64(into) * width + column, np.int64(row) * width + column
        _add_lanes(target, to, source, start, np.float32(scale))


def aligned(table: Floats) -> Floats:
    """A copy whose rows straddle no more cache lines than they fill."""
    room = np.empty(table.nbytes + _CACHE_LINE, np.uint8)
    start = -room.ctypes.data % _CACHE_LINE
    copy = room[start : start + table.nbytes].view(np.float32).reshape(table.shape)
    copy[:] = table
    return copy


def _type_add(_: Any, target: Any, to: Any, source: Any, start: Any, scale: Any) -> Any:
    contiguous = target.layout == source.layout == "C"
    if contiguous and target.dtype == types.float32 and source.dtype in (types.float32, types.int8):
        return types.void(target, to, source, start, scale), _emit_add
    return None


def _emit_add(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    def lanes_at(position: int) -> Any:
        array = context.make_array(signature.args[position])(context, builder, arguments[position])
        first = builder.gep(array.data, [arguments[position + 1]])
        item = context.get_value_type(signature.args[position].dtype)
        return builder.bitcast(first, ir.VectorType(item, LANES).as_pointer())

    floats, index = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32)
    target, added = lanes_at(0), builder.load(lanes_at(2), align=1)
    if added.type != floats:
        added = builder.sitofp(added, floats)
    scale = builder.insert_element(floats(None), arguments[4], index(0))
    scales = builder.shuffle_vector(scale, scale, ir.VectorType(index, LANES)(None))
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


_add_lanes: Callable[..., None] = intrinsic(_type_add)

new_sum: Callable[[], Floats] = intrinsic(_type_sum)
"""A row of 32 zeros on the stack, for `add_row`. It must not outlive the kernel that makes it."""

word_at: Callable[[Bytes, Any], np.uint64] = intrinsic(_type_word)
"""The eight bytes from `buffer[at]` on, the first of them lowest."""
