"""Data sources for a prepared dataset."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
import tree
from etils import epath
from tensorflow_datasets.proto import tf_example_pb2

from tfds_adapters.bridge.features import columns_of, features_and_decoders
from tfds_adapters.bridge.stock_sources import SOURCE_CLASSES, as_stock_source
from tfds_adapters.encoding.layout import Layout
from tfds_adapters.errors import Error
from tfds_adapters.formats import naming, shard_class
from tfds_adapters.reading.manifest import manifest_in
from tfds_adapters.reading.source import DataSource
from tfds_adapters.reading.split import Span, Split

DeserializeMethod = tfds.decode.DeserializeMethod


def data_sources(
    builder: Any,
    split: Any = None,
    *,
    decoders: Any = None,
    deserialize_method: Any = DeserializeMethod.DESERIALIZE_AND_DECODE,
    file_format: Any = None,
) -> Any:
    """What `DatasetBuilder.as_data_source` takes and returns."""
    builder.assert_is_not_blocked()
    info = builder.info
    if not info.splits:
        raise Error(f"{builder.data_dir}: not built yet; call download_and_prepare() first")
    features, feature_decoders = features_and_decoders(info.features, decoders)

    layout = None
    columns: Layout = ()
    manifest = manifest_in(builder.data_path)
    if manifest:
        layout = manifest.columns
        columns = columns_of(features, layout)
    elif not file_format:
        file_format = _format_that_tfds_chooses(info)
    decode = _record_decoder(deserialize_method, features, feature_decoders, layout)
    # TFDS's own sources fail on PartialDecoding.
    like_stock = not manifest and not isinstance(decoders, tfds.decode.PartialDecoding)

    def source_of(split_name: Any) -> Any:
        instructions = info.splits[split_name].file_instructions
        rows = open_split(info, instructions, layout, file_format)
        source = DataSource(rows, info, split_name, columns, decode)
        if like_stock and rows.kind.name in SOURCE_CLASSES:
            return as_stock_source(source, decoders, deserialize_method)
        return source

    if split is None:
        split = {name: name for name in info.splits}
    return tree.map_structure(source_of, split)


def _format_that_tfds_chooses(info: Any) -> Any:
    """The main format, unless TFDS's own sources can only read an alternative one."""
    for file_format in [info.file_format, *info.alternative_file_formats]:
        if file_format and file_format.value in SOURCE_CLASSES:
            return file_format
    return info.file_format


def open_split(
    info: Any, instructions: Any, layout: Layout | None, file_format: Any = None
) -> Split:
    """The rows that TFDS's file instructions name, in the dataset's main or another format."""
    main_format = "tfrecord"
    if info.file_format:
        main_format = info.file_format.value
    format_name = getattr(file_format, "value", file_format) or main_format
    alternatives = [alternative.value for alternative in info.alternative_file_formats]
    if format_name not in [main_format, *alternatives]:
        raise Error(f"{info.data_dir}: stored as {main_format}, not as {format_name}")

    spans = []
    for instruction in instructions:
        path = epath.Path(instruction.filename)
        if format_name != main_format:
            path = _path_in_format(path, format_name)
        if "://" not in instruction.filename:
            path = Path(path).absolute()
        spans.append(
            Span(str(path), instruction.skip, instruction.take, instruction.examples_in_shard)
        )
    return Split(shard_class(format_name), spans, layout)


def _path_in_format(path: Any, format_name: str) -> Any:
    """The same shard in an alternative format, under whichever naming it exists."""
    candidates = []
    for style in naming.TEMPLATES:
        name = naming.renamed(path.name, format_name, style)
        candidates.append(path.parent / str(name))
    for candidate in candidates:
        if candidate.exists():
            return candidate
    return candidates[0]


def _record_decoder(
    method: Any, features: Any, decoders: Any, layout: Layout | None
) -> Callable[[bytes], Any] | None:
    """What turns one record into an example, or None if whole columns can be read instead."""
    if method == DeserializeMethod.RAW_BYTES:
        return bytes
    if method == DeserializeMethod.DESERIALIZE_NO_DECODE:
        return _parsed
    if layout and not decoders:
        return None
    return functools.partial(_decoded, features, decoders)


def _parsed(record: bytes) -> Any:
    return tf_example_pb2.Example.FromString(record)


def _decoded(features: Any, decoders: Any, record: bytes) -> Any:
    example = features.deserialize_example_np(record, decoders=decoders)
    return _with_dtypes(example, features)


def _with_dtypes(value: Any, feature: Any) -> Any:
    """TFDS hands back Python numbers for scalars. This restores their dtype."""
    if isinstance(value, dict) and isinstance(feature, tfds.features.FeaturesDict):
        return {key: _with_dtypes(item, feature[key]) for key, item in value.items()}
    if isinstance(value, int | float) and isinstance(feature, tfds.features.Tensor):
        return np.dtype(feature.np_dtype).type(value)
    return value
