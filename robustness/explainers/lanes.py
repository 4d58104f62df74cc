"""Short vectors for Numba kernels, and the decorator that compiles those kernels.

Numba vectorises only long loops, and keeps no sum in registers across one. A `Lanes` value is an
LLVM vector, which LLVM maps to whatever SIMD the processor has. Nothing here checks bounds.
"""

import operator
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

DONORS = 104
"""The background rows in one vector: the usual 100, rounded up to whole registers."""
WORD = 64
"""The coalitions in one vector, and in one word of a bit set."""


def _may_cache() -> bool:
    """Compiled code is kept where the user says, or else only where Python keeps its bytecode."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return os.access(chosen, os.W_OK)
    beside = Path(__file__).with_name("__pycache__")
    return not (sys.dont_write_bytecode or sys.pycache_prefix) and os.access(beside, os.W_OK)


def kernel(function: Callable[..., Any]) -> Any:
    return numba.njit(
        function,
        nogil=True,
        cache=_may_cache(),
        error_model="numpy",
        fastmath={"contract", "reassoc", "nnan", "ninf", "nsz"},
    )


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.count))


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any, vector: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), vector.as_pointer())


def _loader(count: int) -> Any:
    @intrinsic
    def load(_: Any, array: Any, start: Any) -> Any:
        lanes = Lanes(array.dtype, count)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            address = _address(context, builder, array, *args, context.get_value_type(lanes))
            return builder.load(address, align=1)

        return lanes(array, types.intp), emit

    return load


load_donors, load_word = _loader(DONORS), _loader(WORD)
"""`load(array, start)`: the cells from `start` on, counting through a contiguous array."""


@intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, array, *args[:2], args[2].type), align=1)
        return context.get_dummy_value()

    return types.none(array, types.intp, lanes), emit


def _repeat(builder: Any, value: Any, count: int) -> Any:
    index = ir.IntType(32)
    first = builder.insert_element(ir.VectorType(value.type, count)(None), value, index(0))
    return builder.shuffle_vector(first, first, ir.VectorType(index, count)(None))


@intrinsic
def add_where(_: Any, lanes: Any, bits: Any, amount: Any) -> Any:
    """Add `amount` to lane i if bit i of the word `bits` is set."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        total, word, value = args
        chosen = builder.bitcast(word, ir.VectorType(ir.IntType(1), WORD))
        added = builder.select(chosen, _repeat(builder, value, WORD), total.type(None))
        return builder.add(total, added)

    return lanes(lanes, types.uint64, lanes.dtype), emit


@intrinsic
def differ(_: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.icmp_unsigned("!=", *args), ir.IntType(left.count))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(left, right), emit


def _define(operation: Callable[..., Any], instruction: str) -> None:
    """`lanes op lanes` and `lanes op integer`, wrapping round on overflow."""

    @type_callable(operation)
    def typing(context: Any) -> Any:
        return lambda left, right: left if isinstance(left, Lanes) else None

    @lower_builtin(operation, Lanes, Lanes)
    @lower_builtin(operation, Lanes, types.Integer)
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (lanes, other), right = signature.args, args[1]
        if not isinstance(other, Lanes):
            right = _repeat(builder, context.cast(builder, right, other, lanes.dtype), lanes.count)
        return getattr(builder, instruction)(args[0], right)


_define(operator.add, "add")
_define(operator.and_, "and_")
_define(operator.or_, "or_")
