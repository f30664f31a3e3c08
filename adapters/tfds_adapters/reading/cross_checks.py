"""Comparing metadata files with one another, for a dataset that has no checksums of them.

Each check raises an `Error` that names the files that disagree. It cannot know which is right.
"""

import json
import re
from typing import Any

from tfds_adapters.encoding.layout import Column
from tfds_adapters.errors import Error, reading
from tfds_adapters.formats import naming
from tfds_adapters.reading.manifest import (
    BUILD_FILE,
    FEATURES_FILE,
    FILE_NAME,
    INFO_FILE,
    SPECS_FILE,
    Manifest,
    labels_file,
)

_CLASS_OF_FEATURE = {
    "featuresDict": "tensorflow_datasets.core.features.features_dict.FeaturesDict",
    "classLabel": "tensorflow_datasets.core.features.class_label_feature.ClassLabel",
    "tensor": "tensorflow_datasets.core.features.tensor_feature.Tensor",
}


def read_json(path: Any) -> Any:
    with reading(path):
        return json.loads(path.read_bytes())


def shard_lengths(directory: Any) -> dict[str, int]:
    """The number of examples in each shard by its file name, as dataset_info.json has them."""
    info = read_json(directory / INFO_FILE)
    style_of_template = {template: style for style, template in naming.TEMPLATES.items()}
    lengths = {}
    with reading(directory / INFO_FILE):
        for split in info["splits"]:
            style = style_of_template[split["filepathTemplate"]]
            count = len(split["shardLengths"])
            for index, length in enumerate(split["shardLengths"]):
                name = naming.shard_name(
                    info["name"], split["name"], info["fileFormat"], style, index, count
                )
                lengths[name] = int(length)
    return lengths


def check_info(directory: Any, manifest: Manifest) -> None:
    """dataset_info.json has a version, and names only shards that the manifest knows."""
    info = read_json(directory / INFO_FILE)
    names = shard_lengths(directory).keys()
    with reading(directory / INFO_FILE):
        if not re.fullmatch(r"\d+\.\d+\.\d+", info["version"]):
            raise Error(f"damaged: {info['version']!r} is not a version")
        unknown = sorted(names - manifest.checksums.keys())
        if unknown:
            raise Error(f"it names the shard {unknown[0]}, and {FILE_NAME} does not")


def check_features(directory: Any, manifest: Manifest) -> None:
    """features.json describes the manifest's columns, and each class has its name."""
    features = _stored_features(directory)
    columns = {column.name: column for column in manifest.columns}
    with reading(directory / FEATURES_FILE):
        unmatched = sorted(features.keys() ^ columns.keys())
        if unmatched:
            raise Error(f"only one of it and {FILE_NAME} has {unmatched[0]}")
        class_counts = {}
        for name, feature in features.items():
            if not _describes(feature, columns[name]):
                raise Error(f"it and {FILE_NAME} disagree on the type or shape of {name}")
            if "classLabel" in feature:
                class_counts[name] = int(feature["classLabel"]["numClasses"])
    for name, count in class_counts.items():
        path = directory / labels_file(name)
        class_names = _class_names(path)
        if len(class_names) != count or len(set(class_names)) != count:
            raise Error(f"{path}: it does not hold the {count} names that {FEATURES_FILE} counts")


def _stored_features(directory: Any) -> dict[str, Any]:
    """Each feature of features.json that is not a dict of others, by its column's name."""
    path = directory / FEATURES_FILE
    document = read_json(path)
    with reading(path):
        return _leaves(document, [])


def _leaves(feature: Any, parents: list[str]) -> dict[str, Any]:
    (kind,) = feature.keys() & _CLASS_OF_FEATURE.keys()
    if feature["pythonClassName"] != _CLASS_OF_FEATURE[kind]:
        raise Error(f"damaged: {feature['pythonClassName']!r} is not the class of a {kind}")
    if kind != "featuresDict":
        return {"/".join(parents): feature}
    leaves = {}
    for name, child in feature["featuresDict"]["features"].items():
        leaves.update(_leaves(child, [*parents, name]))
    return leaves


def _describes(feature: Any, column: Column) -> bool:
    if "classLabel" in feature:
        return column.dtype == "int64" and not column.shape
    shape = {}
    if column.shape:
        shape["dimensions"] = [str(size) for size in column.shape]
    tensor = feature["tensor"]
    same_type = tensor["dtype"] == column.dtype and tensor["shape"] == shape
    return same_type and tensor["encoding"] in ("none", "bytes")


def _class_names(path: Any) -> list[str]:
    """The lines of a labels file, read as TFDS reads them."""
    with reading(path):
        lines = path.read_bytes().decode().split("\n")
    return [line.strip() for line in lines if line.strip()]


def check_class_names(directory: Any, manifest: Manifest) -> None:
    """The labels files hold the classes of specs.json and the vocabularies of build.json."""
    specs = read_json(directory / SPECS_FILE)
    record = read_json(directory / BUILD_FILE)
    with reading(directory / SPECS_FILE):
        classes = specs["classes"]
    with reading(directory / BUILD_FILE):
        vocabularies = dict(record["vocabularies"])
    for name, feature in _stored_features(directory).items():
        if "classLabel" not in feature:
            continue
        path = directory / labels_file(name)
        class_names = _class_names(path)
        if name == "label" and classes and class_names != classes:
            raise Error(f"{path}: its names are not the classes in {SPECS_FILE}")
        if name in vocabularies and class_names != vocabularies[name]:
            raise Error(f"{path}: its names are not the vocabulary in {BUILD_FILE}")


def check_split_sizes(directory: Any, manifest: Manifest) -> None:
    """dataset_info.json and build.json count the same examples in each split."""
    info = read_json(directory / INFO_FILE)
    record = read_json(directory / BUILD_FILE)
    sizes = {}
    with reading(directory / INFO_FILE):
        for split in info["splits"]:
            sizes[split["name"]] = sum(int(length) for length in split["shardLengths"])
    with reading(directory / BUILD_FILE):
        if record["splits"] != sizes:
            raise Error(f"it and {INFO_FILE} disagree on the splits or their sizes")
