"""TFDS's own metadata for a build: dataset_info.json, features.json and the names of the classes.

TFDS is imported inside the functions, because importing it loads the builder, which imports this.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from hep_datasets.basics.names import DATASET, VERSION

if TYPE_CHECKING:
    from hep_datasets.building.request import Request
    from hep_datasets.datasets.making import DatasetOutline

_BUILDER_MODULE = "hep_datasets.builder"
_DESCRIPTION = (
    "Particle-physics events, scaled, padded and masked by hep-datasets. "
    "In a mask, True means real."
)


def describe(request: "Request", contents: "DatasetOutline", directory: Path) -> None:
    """Writes these files to `directory`, where the shards already are."""
    import tensorflow_datasets as tfds

    from tfds_adapters.bridge.features import features_of

    identity = tfds.core.DatasetIdentity(
        name=DATASET,
        version=tfds.core.Version(VERSION),
        data_dir=str(directory),
        module_name=_BUILDER_MODULE,
        config_name=request.config_name,
    )
    info = tfds.core.DatasetInfo(
        builder=identity,
        description="\n".join([_DESCRIPTION, "", *contents.description]),
        features=features_of(contents.layout, contents.class_names),
        supervised_keys=contents.supervised_keys,
    )
    info.set_file_format(request.shard_settings.file_format)
    info.set_splits(_splits(request, contents, directory))
    info.write_to_directory(directory)


def _splits(request: "Request", contents: "DatasetOutline", directory: Path) -> Any:
    import tensorflow_datasets as tfds

    from tfds_adapters.formats.naming import template

    file_names = tfds.core.ShardedFileTemplate(
        data_dir=directory,
        template=template(request.shard_settings.naming),
        dataset_name=DATASET,
        filetype_suffix=request.shard_settings.file_format,
    )
    split_names = dict.fromkeys(shard.split for shard in contents.shards)
    splits = []
    for name in split_names:
        shards = [shard for shard in contents.shards if shard.split == name]
        split = tfds.core.SplitInfo(
            name=name,
            shard_lengths=[shard.events for shard in shards],
            num_bytes=sum(shard.nbytes for shard in shards),
            filename_template=file_names,
        )
        splits.append(split)
    return tfds.core.SplitDict(splits)
