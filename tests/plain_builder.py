"""TFDS datasets that know nothing of physics."""

import numpy as np
import tensorflow_datasets as tfds


def example(index):
    rng = np.random.default_rng(index)
    return {
        "index": index,
        "text": "é\0" * (index % 3),
        "ragged": rng.normal(size=index % 5).astype("f4"),
        "image": rng.integers(0, 256, (2 + index % 2, 3, 3), dtype="u1"),
        "double": np.array([np.nan, np.inf, -np.inf, 1.7976931348623157e308, 5e-324, index]),
        "huge": np.array(2**64 - 1 - index, "u8"),
        "small": np.int16(-index),
        "label": index % 2,
    }


class RootAvroDs(tfds.core.GeneratorBasedBuilder, skip_registration=True):
    """Its name, root_avro_ds, has the names of two formats in it."""

    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        features = {
            "index": np.int64,
            "text": tfds.features.Text(),
            "ragged": tfds.features.Tensor(shape=(None,), dtype=np.float32),
            "image": tfds.features.Image(shape=(None, 3, 3)),
            "double": tfds.features.Tensor(shape=(6,), dtype=np.float64, encoding="bytes"),
            "huge": tfds.features.Tensor(shape=(), dtype=np.uint64, encoding="bytes"),
            "small": np.int16,
            "label": tfds.features.ClassLabel(names=["even", "odd"]),
        }
        info = tfds.core.DatasetInfo(
            builder=self,
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("index", "label"),
        )
        info.initialize_from_bucket = lambda: None  # it would go to the network
        return info

    def _split_generators(self, dl_manager):
        return {"train": self._generate_examples(0, 101), "test": self._generate_examples(101, 105)}

    def _generate_examples(self, start, stop):
        for index in range(start, stop):
            yield index, example(index)


def prepared(data_dir, file_format):
    builder = RootAvroDs(data_dir=data_dir, file_format=file_format)
    config = tfds.download.DownloadConfig(try_download_gcs=False, num_shards=4)
    builder.download_and_prepare(download_config=config)
    return builder
