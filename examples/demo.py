"""Builds the demo, a toy simulation, loads it and shows a batch."""

import tensorflow_datasets as tfds

import hep_datasets

dataset, info = tfds.load("hep_events", split="train", batch_size=1024, with_info=True)
batch = next(iter(tfds.as_numpy(dataset)))
inputs = batch["inputs"]
for name, values in inputs.items():
    print(f"inputs/{name}: {values.dtype}{list(values.shape)}")

# The stored values are scaled and padded. The specs undo the scaling, and the mask the padding.
specs = hep_datasets.Specs.load(info.data_dir)
jets = specs.inverse(inputs)["jets"][0]
is_real_jet = inputs["jets_mask"][0]
label = info.features["label"].int2str(batch["label"][0])

print(f"\nThe first event is {label}. Its jets, in physical units:")
print(specs.columns("jets"))
print(jets[is_real_jet].round(2))
