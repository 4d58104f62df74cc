"""One Arrow type for a column whose parts were typed apart."""

from collections.abc import Sequence

import pyarrow as pa

from riskmon_core.cells import is_text

TEXT_AS_CODES = pa.dictionary(pa.int32(), pa.string())


def plain_type(kind: pa.DataType) -> pa.DataType:
    """The type in the layout that all of Arrow's functions take."""
    if pa.types.is_string_view(kind):
        return pa.large_string()
    if pa.types.is_dictionary(kind):
        return pa.dictionary(pa.int32(), plain_type(kind.value_type))
    if pa.types.is_decimal(kind) and kind.bit_width < 128:
        return pa.decimal128(kind.precision, kind.scale)
    return kind


def common_type(kinds: Sequence[pa.DataType]) -> pa.DataType | None:
    """One that holds the column of every part. None if there is no such type but untyped text."""
    plain = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in kinds]
    common = plain[0]
    if any(kind != common for kind in plain):
        try:
            schemas = [pa.schema([("column", kind)]) for kind in plain]
            common = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
        except pa.ArrowException:
            return None
    return TEXT_AS_CODES if is_text(common) else common


def cast_chunk(chunk: pa.Array, kind: pa.DataType) -> pa.Array:
    if chunk.type == kind:
        return chunk
    if chunk.null_count == len(chunk):
        return pa.nulls(len(chunk), kind)
    if pa.types.is_dictionary(chunk.type):
        chunk = chunk.cast(plain_type(chunk.type))
        if kind == TEXT_AS_CODES and is_text(chunk.type.value_type):
            return chunk.cast(kind)
        chunk = chunk.dictionary_decode()
    if kind == TEXT_AS_CODES:
        return chunk.cast(pa.string()).dictionary_encode()
    return chunk.cast(kind, safe=False)
