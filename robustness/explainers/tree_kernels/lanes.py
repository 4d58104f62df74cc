"""Short vectors for Numba kernels.

Numba vectorises only long loops, and keeps no sum in registers across one. A `Lanes` value is an
LLVM vector, which LLVM maps to whatever SIMD the processor has. Nothing here checks bounds.
Numba's cache does not notice a change to this file: delete the `.nbi` files after one.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

# Kernels call an intrinsic without its first parameter, which a type checker cannot know.
intrinsic: Any = numba.extending.intrinsic

DONORS = 104
"""The background rows in one vector: the usual 100, rounded up to whole registers."""
WORD = 64
"""The coalitions in one vector, and in one word of a bit set."""
SPAN = 12
"""The words of a bit set in one vector. Three spans hold the usual number of coalitions."""
ROWS = 16
"""The rows that TreeSHAP takes through a tree together."""
BLOCK_BYTES = 96
"""Of a block of coalitions in the additive path. Four blocks of sums fill the registers of AVX2."""


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        # LLVM takes a vector apart cell by cell unless its length is a power of two.
        self.pieces = [1 << bit for bit in reversed(range(count.bit_length())) if count >> bit & 1]
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        cell = manager.lookup(kind.dtype).get_value_type()
        vectors = [ir.VectorType(cell, count) for count in kind.pieces]
        super().__init__(manager, kind, ir.LiteralStructType(vectors))


def _split(builder: Any, lanes: Any) -> list[Any]:
    return [builder.extract_value(lanes, at) for at in range(len(lanes.type))]


def _join(builder: Any, vectors: list[Any]) -> Any:
    lanes = ir.LiteralStructType([vector.type for vector in vectors])(None)
    for at, vector in enumerate(vectors):
        lanes = builder.insert_value(lanes, vector, at)
    return lanes


def _repeat(builder: Any, value: Any, count: int) -> Any:
    index = ir.IntType(32)
    first = builder.insert_element(ir.VectorType(value.type, count)(None), value, index(0))
    return builder.shuffle_vector(first, first, ir.VectorType(index, count)(None))


def _addresses(context: Any, builder: Any, signature: Any, args: Any, lanes: Lanes) -> list[Any]:
    """Where each piece lies, for arguments that start with an array and a position in it."""
    cell = builder.gep(
        context.make_array(signature.args[0])(context, builder, args[0]).data, [args[1]]
    )
    addresses = []
    for vector in context.get_value_type(lanes):
        addresses.append(builder.bitcast(cell, vector.as_pointer()))
        cell = builder.gep(cell, [ir.IntType(64)(vector.count)])
    return addresses


def _loader(count: int = 0) -> Any:
    """`load(array, start)`: the cells from `start` on, counting through a contiguous array.

    Without a count, they are as many as a block holds.
    """

    @intrinsic
    def load(_: Any, array: Any, start: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            addresses = _addresses(context, builder, signature, args, signature.return_type)
            return _join(builder, [builder.load(address, align=1) for address in addresses])

        cells = count or 8 * BLOCK_BYTES // array.dtype.bitwidth
        return Lanes(array.dtype, cells)(array, types.intp), emit

    return load


load_donors, load_word, load_span, load_rows = map(_loader, (DONORS, WORD, SPAN, ROWS))
load_block = _loader()


@intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        addresses = _addresses(context, builder, signature, args, lanes)
        for vector, address in zip(_split(builder, args[2]), addresses, strict=True):
            builder.store(vector, address, align=1)
        return context.get_dummy_value()

    return types.none(array, types.intp, lanes), emit


@intrinsic
def add_where(_: Any, lanes: Any, bits: Any, amount: Any) -> Any:
    """Add `amount` to lane i of a word's lanes if bit i of `bits` is set."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (total,) = _split(builder, args[0])
        chosen = builder.bitcast(args[1], ir.VectorType(ir.IntType(1), WORD))
        added = builder.select(chosen, _repeat(builder, args[2], WORD), total.type(None))
        return _join(builder, [builder.add(total, added)])

    return lanes(lanes, types.uint64, lanes.dtype), emit


@intrinsic
def is_any_set(_: Any, lanes: Any) -> Any:
    """Whether any bit is. The pieces are folded into the shortest, which takes one test."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        *longer, folded = _split(builder, args[0])
        size = folded.type.count
        for vector in longer:
            for start in range(0, vector.type.count, size):
                places = ir.VectorType(ir.IntType(32), size)(list(range(start, start + size)))
                folded = builder.or_(folded, builder.shuffle_vector(vector, vector, places))
        bits = builder.bitcast(folded, ir.IntType(size * lanes.dtype.bitwidth))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(lanes), emit


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The position of the lowest bit that is set. There must be one."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return types.uint64(types.uint64), emit


@intrinsic
def repeat_rows(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _join(builder, [_repeat(builder, args[0], ROWS)])

    return Lanes(value, ROWS)(value), emit


@intrinsic
def where_above(_: Any, values: Any, limit: Any, lanes: Any) -> Any:
    """`lanes` where `values` are above the limit, and 0 elsewhere."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        found = []
        for tested, kept in zip(_split(builder, args[0]), _split(builder, args[2]), strict=True):
            above = builder.fcmp_ordered(">", tested, _repeat(builder, args[1], tested.type.count))
            found.append(builder.select(above, kept, kept.type(None)))
        return _join(builder, found)

    return lanes(values, values.dtype, lanes), emit


def _define(operation: Callable[..., Any], on_integers: str, on_floats: str = "") -> None:
    """`lanes op lanes` and `lanes op number`. Integers wrap round on overflow."""

    @type_callable(operation)
    def typing(context: Any) -> Any:
        return lambda left, right: left if isinstance(left, Lanes) else None

    @lower_builtin(operation, Lanes, Lanes)
    @lower_builtin(operation, Lanes, types.Number)
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes, other = signature.args
        if isinstance(other, Lanes):
            right = _split(builder, args[1])
        else:
            value = context.cast(builder, args[1], other, lanes.dtype)
            right = [_repeat(builder, value, count) for count in lanes.pieces]
        instruction = on_floats if isinstance(lanes.dtype, types.Float) else on_integers
        return _join(
            builder, list(map(getattr(builder, instruction), _split(builder, args[0]), right))
        )


_define(operator.add, "add", "fadd")
_define(operator.sub, "sub", "fsub")
_define(operator.mul, "mul", "fmul")
_define(operator.truediv, "", "fdiv")
_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")
