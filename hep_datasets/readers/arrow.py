"""The numeric and text leaves of Arrow arrays. Parquet, Avro, CSV and JSON all come this way."""

import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.errors import Error
from hep_datasets.columns.jagged import Jagged, coded, offsets_of
from hep_datasets.schema.branches import TEXT, Branch, listed

Fields = tuple[str, ...]
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
_UINT64_DIGITS = 20
_last = threading.local()


def leaves(
    kind: Any, fields: Fields = (), sizes: tuple[int | None, ...] = ()
) -> Iterator[tuple[Fields, Branch]]:
    """Each leaf of an Arrow type. `sizes` has an item per list around it: its fixed size, or None."""
    if isinstance(kind, pa.BaseExtensionType):
        yield from leaves(kind.storage_type, fields, sizes)
    elif pa.types.is_map(kind):
        yield fields, Branch(problem="holds a map")
    elif isinstance(kind, _LISTS):
        yield from leaves(kind.value_type, fields, (*sizes, getattr(kind, "list_size", None)))
    elif pa.types.is_struct(kind):
        for field in kind:
            problem = (field.metadata or {}).get(b"problem")
            inner = (*fields, field.name)
            yield from (
                [(inner, Branch(problem=problem.decode()))]
                if problem
                else leaves(field.type, inner, sizes)
            )
    elif dtype := _dtype(kind):
        yield fields, listed(dtype, sizes, untyped=pa.types.is_null(kind))
    else:
        yield (
            fields,
            Branch(problem="holds raw bytes" if "binary" in str(kind) else f"holds {kind}"),
        )


def named_leaves(kind: Any) -> dict[str, tuple[Fields, Branch]]:
    """By dotted name. Two leaves with one name are both unusable, since neither can be asked for."""
    found: dict[str, tuple[Fields, Branch]] = {}
    for fields, branch in leaves(kind):
        name = ".".join(filter(None, fields)) or "values"
        found[name] = (
            fields,
            Branch(problem="is there twice", doubtful=True) if name in found else branch,
        )
    return found


def _dtype(kind: Any) -> str | None:
    types = pa.types
    if types.is_dictionary(kind):
        return _dtype(kind.value_type)
    if types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind):
        return TEXT
    if types.is_null(kind) or types.is_float16(kind):
        return "float32"
    if types.is_decimal(kind) and not kind.scale:
        return (
            "uint64" if kind.precision == _UINT64_DIGITS else "int64"
        )  # Spark's stand-in for a uint64
    if types.is_decimal(kind) or (types.is_temporal(kind) and not types.is_interval(kind)):
        return "float64"
    if types.is_boolean(kind) or types.is_integer(kind) or types.is_floating(kind):
        return str(np.dtype(kind.to_pandas_dtype()).name)
    return None


def to_jagged(array: Any, fields: Fields, branch: Branch, convert: Any = None) -> Jagged:
    """One leaf. A null list counts as an empty one. `convert` may turn the leaf's Arrow array into another."""
    return _flat(array, fields, convert).at_depth(branch.depth)


def _flat(array: Any, fields: Fields, convert: Any) -> Jagged:
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        return _flat(array.storage, fields, convert)
    if pa.types.is_struct(kind):
        member = pc.struct_field(array, [fields[0]]) if array.null_count else array.field(fields[0])
        return _flat(member, fields[1:], convert)
    if isinstance(kind, _LISTS):
        if array.null_count or pa.types.is_fixed_size_list(kind):
            offsets = offsets_of(pc.list_value_length(array).fill_null(0).to_numpy())
        else:
            offsets = _widened(array.offsets.to_numpy())
        return _flat(array.flatten(), fields, convert).within(offsets)
    return _values(convert(array) if convert else array)


def _widened(offsets: Array) -> Array:
    """As int64 from 0. Neighbouring branches of one collection get the very same array."""
    previous, widened = getattr(_last, "offsets", (None, None))
    if previous is None or not np.array_equal(previous, offsets):
        _last.offsets = previous, widened = (
            offsets.copy(),
            np.subtract(offsets, offsets[0], dtype=np.int64),
        )
    return np.asarray(widened)


def _values(array: Any) -> Jagged:
    dtype = _dtype(array.type)
    missing = array.is_null().to_numpy(zero_copy_only=False) if array.null_count else None
    if dtype == TEXT:
        array = array if pa.types.is_dictionary(array.type) else array.dictionary_encode()
        codes, words = coded(word or "" for word in array.dictionary.to_pylist())
        return Jagged(
            np.append(codes, 0)[array.indices.fill_null(0).to_numpy()], (), missing, words
        )
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_temporal(array.type):
        array = seconds(array)
    elif pa.types.is_decimal(array.type):
        try:
            array = array.cast(pa.string()).cast(dtype)  # by way of text, which rounds correctly
        except pa.ArrowInvalid as error:
            raise Error(f"a whole decimal does not fit in {dtype}: {error}") from None
    array = array.cast(dtype) if array.type in (pa.null(), pa.float16()) else array
    array = array.fill_null(False if dtype == "bool" else 0) if missing is not None else array
    return Jagged(array.to_numpy(zero_copy_only=False), (), missing)


def seconds(array: Any) -> Any:
    """Instants and dates count from 1970 in UTC, and times of day from midnight. No zone means UTC."""
    kind = array.type
    ticks = array.view(pa.int32() if kind.bit_width == 32 else pa.int64()).cast(pa.int64())
    if pa.types.is_date32(kind):
        return pc.multiply(ticks, 86400).cast(pa.float64())
    per_second = _PER_SECOND[getattr(kind, "unit", "ms")]
    # In two parts, so that one instant gives one number whatever its unit.
    whole = pc.divide(ticks, per_second)
    part = pc.subtract(ticks, pc.multiply(whole, per_second)).cast(pa.float64())
    return pc.add(whole.cast(pa.float64(), safe=False), pc.divide(part, float(per_second)))
