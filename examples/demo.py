"""Builds the demo, a toy simulation, loads it and shows a batch."""

import tensorflow_datasets as tfds

import hep_datasets

dataset, info = tfds.load("hep_events", split="train", batch_size=1024, with_info=True)
batch = next(iter(tfds.as_numpy(dataset)))
for name, values in batch["inputs"].items():
    print(f"inputs/{name}: {values.dtype}{list(values.shape)}")

specs = hep_datasets.Specs.load(info.data_dir)
print(
    f"\nThe first event is {info.features['label'].int2str(batch['label'][0])}. Its jets, in physical units:"
)
print(specs.columns("jets"))
print(specs.inverse(batch["inputs"])["jets"][0][batch["inputs"]["jets_mask"][0]].round(2))
