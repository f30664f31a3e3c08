"""The numeric and text leaves of Awkward arrays, with the fields of records as dotted names."""

from collections.abc import Iterator
from typing import Any

import awkward as ak
import numpy as np

from hep_datasets.columns.jagged import Jagged, coded
from hep_datasets.schema.branches import TEXT, Branch, listed

Fields = tuple[str, ...]
_REFERENCES = ("TRef", "ElementLink", "DataLink")


def leaves(
    kind: Any, fields: Fields = (), sizes: tuple[int | None, ...] = ()
) -> Iterator[tuple[Fields, Branch]]:
    """Each leaf of an Awkward type. `sizes` has an item per list around it: its fixed size, or None."""
    if kind.parameter("__array__") == "string":
        yield fields, listed(TEXT, sizes)
    elif kind.parameter("__array__") == "bytestring":
        yield fields, Branch(problem="holds raw bytes")
    elif (
        isinstance(kind, ak.types.NumpyType) and (dtype := np.dtype(kind.primitive)).kind in "biuf"
    ):
        yield fields, listed("float32" if dtype == np.float16 else dtype.name, sizes)
    elif isinstance(kind, ak.types.UnknownType):
        yield fields, listed("float32", sizes, untyped=True)
    elif isinstance(kind, ak.types.OptionType):
        yield from leaves(kind.content, fields, sizes)
    elif isinstance(kind, ak.types.ListType | ak.types.RegularType):
        yield from leaves(kind.content, fields, (*sizes, getattr(kind, "size", None)))
    elif isinstance(kind, ak.types.RecordType) and (kind.parameter("__record__") or "").startswith(
        _REFERENCES
    ):
        yield fields, Branch(problem="holds references to other objects")
    elif isinstance(kind, ak.types.RecordType) and kind.contents:
        for name, content in zip(
            kind.fields or map(str, range(len(kind.contents))), kind.contents, strict=True
        ):
            yield from leaves(content, (*fields, name), sizes)
    elif isinstance(kind, ak.types.UnionType):
        yield fields, Branch(problem="holds values of several types")
    else:
        yield fields, Branch(problem="holds no numbers")


def to_jagged(layout: Any, fields: Fields, branch: Branch) -> Jagged:
    """One leaf of an Awkward layout. A null list counts as an empty one."""
    for name in fields:
        layout = layout[name]
    return _flat(layout).at_depth(branch.depth)


def _flat(layout: Any) -> Jagged:
    if layout.is_option:
        return _optional(layout)
    if layout.is_indexed:
        if layout.content.parameter("__array__") == "string":
            return _flat(layout.content).take(layout.index.data)
        return _flat(layout.project())
    if layout.parameter("__array__") == "string":
        return _text(layout)
    if layout.is_unknown:
        return Jagged(np.empty(0, np.float32))
    if layout.is_numpy and layout.data.ndim == 1:
        values = layout.data
        return Jagged(
            values.astype(
                np.float32 if values.dtype == np.float16 else values.dtype.name, copy=False
            )
        )
    lists = (layout.to_RegularArray() if layout.is_numpy else layout).to_ListOffsetArray64(True)
    offsets = np.ascontiguousarray(lists.offsets.data)
    content = lists.content if lists.content.length == offsets[-1] else lists.content[: offsets[-1]]
    return _flat(content).within(offsets)


def _optional(layout: Any) -> Jagged:
    there = layout.mask_as_bool(valid_when=True)
    found = _flat(layout.project())
    if there.all():
        return found
    if found.depth:
        return found.inner().within(found.offsets[0][np.concatenate([[0], np.cumsum(there)])])
    values, missing = np.zeros(len(there), found.values.dtype), ~there
    values[there] = found.values
    if found.missing is not None:
        missing[there] = found.missing
    return Jagged(values, (), missing, found.words)


def _text(layout: Any) -> Jagged:
    import pyarrow as pa

    strings = ak.to_arrow(layout, extensionarray=False).cast(pa.large_binary()).dictionary_encode()
    codes, words = coded(
        word.decode(errors="backslashreplace") for word in strings.dictionary.to_pylist()
    )
    return Jagged(codes[strings.indices.to_numpy()], words=words)
