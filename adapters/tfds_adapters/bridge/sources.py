"""Data sources for a prepared dataset."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
import tree
from etils import epath
from tensorflow_datasets.proto import tf_example_pb2

from tfds_adapters.bridge.features import chosen, columns_of
from tfds_adapters.encoding.layout import Layout
from tfds_adapters.errors import Error
from tfds_adapters.formats import naming, shard_class
from tfds_adapters.reading.manifest import manifest_in
from tfds_adapters.reading.source import DataSource
from tfds_adapters.reading.split import Span, Split

_Method = tfds.decode.DeserializeMethod


def data_sources(
    builder: Any,
    split: Any = None,
    *,
    decoders: Any = None,
    deserialize_method: Any = _Method.DESERIALIZE_AND_DECODE,
    file_format: Any = None,
) -> Any:
    """What `DatasetBuilder.as_data_source` takes and returns."""
    builder.assert_is_not_blocked()
    info = builder.info
    if not info.splits:
        raise Error(f"{builder.data_dir}: not built yet; call download_and_prepare() first")
    manifest = manifest_in(builder.data_path)
    layout = manifest.columns if manifest else None
    features, decoders = chosen(info.features, decoders)
    decode: Any
    if deserialize_method == _Method.RAW_BYTES:
        decode = bytes
    elif deserialize_method == _Method.DESERIALIZE_NO_DECODE:
        decode = _parsed
    else:
        decode = (
            None if layout and not decoders else functools.partial(_decoded, features, decoders)
        )

    def source(name: Any) -> DataSource:
        rows = open_split(info, info.splits[name].file_instructions, layout, file_format)
        return DataSource(rows, info, name, columns_of(features, layout) if layout else (), decode)

    return tree.map_structure(
        source, {name: name for name in info.splits} if split is None else split
    )


def open_split(
    info: Any, instructions: Any, layout: Layout | None, file_format: Any = None
) -> Split:
    """The rows that TFDS's file instructions name, in the dataset's own format or one of its alternatives."""
    own = info.file_format.value if info.file_format else "tfrecord"
    wanted = getattr(file_format, "value", file_format) or own
    if wanted != own and wanted not in [other.value for other in info.alternative_file_formats]:
        raise Error(f"{info.data_dir}: stored as {own}, not as {wanted}")

    def located(filename: str) -> str:
        path = epath.Path(filename)
        if wanted != own:
            paths = [
                path.parent / str(naming.renamed(path.name, wanted, style))
                for style in naming.TEMPLATES
            ]
            path = next((path for path in paths if path.exists()), paths[0])
        return str(path if "://" in filename else Path(path).absolute())

    spans = [
        Span(located(item.filename), item.skip, item.take, item.examples_in_shard)
        for item in instructions
    ]
    return Split(shard_class(wanted), spans, layout)


def _parsed(record: bytes) -> Any:
    return tf_example_pb2.Example.FromString(record)


def _decoded(features: Any, decoders: Any, record: bytes) -> Any:
    return _typed(features.deserialize_example_np(record, decoders=decoders), features)


def _typed(value: Any, feature: Any) -> Any:
    """TFDS hands back Python numbers for scalars. This restores their dtype."""
    if isinstance(value, dict) and isinstance(feature, tfds.features.FeaturesDict):
        return {key: _typed(item, feature[key]) for key, item in value.items()}
    if isinstance(value, int | float) and isinstance(feature, tfds.features.Tensor):
        return np.dtype(feature.np_dtype).type(value)
    return value
