"""Between layouts and TFDS's features."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from tfds_adapters.encoding.examples import is_int64_list
from tfds_adapters.encoding.layout import Column, Layout, nested


def features_of(layout: Layout, class_names: Mapping[str, Sequence[str]]) -> Any:
    """The features under which stock TFDS reads this layout's records.

    The columns in `class_names` become class labels.
    """
    features = {}
    for column in layout:
        if column.name in class_names:
            features[column.name] = tfds.features.ClassLabel(names=class_names[column.name])
        else:
            features[column.name] = _tensor_feature(column)
    return tfds.features.FeaturesDict(nested(features))


def _tensor_feature(column: Column) -> Any:
    encoding = "bytes"
    if is_int64_list(column):
        encoding = "none"
    dtype = np.dtype(column.dtype).type
    return tfds.features.Tensor(shape=column.shape, dtype=dtype, encoding=encoding)


def features_and_decoders(features: Any, decoders: Any) -> tuple[Any, Any]:
    """The features that `decoders` asks for, and the decoders to apply to them."""
    if isinstance(decoders, tfds.decode.PartialDecoding):
        return decoders.extract_features(features), decoders.decoders
    return features, decoders


def columns_of(features: Any, layout: Layout) -> Layout:
    """The columns of `layout` that are among `features`."""
    names = tfds.core.utils.flatten_nest_dict(features.get_tensor_info())
    return tuple(column for column in layout if column.name in names)
