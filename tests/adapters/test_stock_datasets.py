"""Importing this package must not change other people's datasets."""

import json

import pytest

from support import PROJECT, python

SCRIPT = """
import json, pathlib, pickle, sys
if sys.argv[2] == "with":
    import hep_datasets
import grain, numpy as np, tensorflow_datasets as tfds
import plain_builder

folder = pathlib.Path(sys.argv[1])
seen = {}

def described(value):
    if isinstance(value, dict):
        return {key: described(item) for key, item in value.items()}
    dtype = getattr(value, "dtype", "")
    return [type(value).__name__, str(dtype), repr(np.asarray(value).tolist())]

def outcome(action):
    try:
        return action()
    except Exception:
        return "an error"

for name in ("array_record", "parquet"):
    builder = plain_builder.prepared(folder / name, name)
    source = builder.as_data_source("train")
    skipping = {"image": tfds.decode.SkipDecoding()}
    stock_class = getattr(getattr(tfds.core.data_sources, name), type(source).__name__)
    seen[name] = {
        "repr": repr(source),
        "class": [type(source).__name__, isinstance(source, stock_class)],
        "attributes": [source.decoders, source.split, source.dataset_info.name],
        "inner source": [len(source.data_source), source.data_source[3].hex()],
        "examples": [described(example) for example in source],
        "some": [described(example) for example in source.__getitems__([5, 2])],
        "pickled": described(pickle.loads(pickle.dumps(source))[7]),
        "undecoded": described(builder.as_data_source("test", decoders=skipping)[0]),
        "splits": {split: len(one) for split, one in builder.as_data_source().items()},
    }

    sampler = grain.samplers.IndexSampler(len(source), grain.sharding.NoSharding(), True, seed=1)
    steps = iter(grain.DataLoader(data_source=source, sampler=sampler))
    checkpoint = folder / f"{name}.checkpoint"
    if checkpoint.exists():
        steps.set_state(checkpoint.read_bytes())
    else:
        next(steps)
        checkpoint.write_bytes(steps.get_state())
    seen[name]["after the checkpoint"] = int(next(steps)["index"])

for name in ("tfrecord", "parquet"):
    builder = plain_builder.prepared(folder / name, name)
    for config in ({}, {"add_tfds_id": True}, {"shuffle_seed": 3}):
        shuffled = "shuffle_seed" in config
        dataset = builder.as_dataset(
            "train", shuffle_files=shuffled, read_config=tfds.ReadConfig(**config)
        )
        examples = [described(example) for example in tfds.as_numpy(dataset)]
        seen[f"{name}, {config}"] = [repr(dataset.element_spec), len(dataset), examples]

short = plain_builder.prepared(folder / "short", "tfrecord")
pathlib.Path(short.info.splits["train"].filepaths[0]).write_bytes(b"")
for checked in (True, False):
    dataset = short.as_dataset("train", read_config=tfds.ReadConfig(assert_cardinality=checked))
    seen[f"an emptied shard, {checked}"] = outcome(lambda: sum(1 for _ in dataset))

with tfds.testing.mock_data(num_examples=3):
    seen["mocked"] = len(list(short.as_dataset(split="train"))), len(short.as_data_source("train"))
print(json.dumps(seen))
"""


@pytest.mark.stress
def test_one_script_gives_the_same_with_and_without_the_import(tmp_path):
    without, with_import = (
        json.loads(python(SCRIPT, tmp_path, mode, cwd=PROJECT / "tests").splitlines()[-1])
        for mode in ("without", "with")
    )
    assert without["an emptied shard, True"] == "an error"
    assert 0 < without["an emptied shard, False"] < 101
    for case in without:
        assert with_import[case] == without[case], case
