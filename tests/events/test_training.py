import grain
import jax
import numpy as np
import pytest

import hep_datasets
from support import assert_same, build, flat, joined, toy_events, write_root

EVENTS = 1003


@pytest.fixture(scope="module", params=["tfrecord", "parquet"])
def source(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    events = toy_events(EVENTS, first=2**40)
    events["MET_pt"][::5] = np.nan
    inputs = {
        "jets": {"objects": ["Jet_pt", "Jet_eta"], "pad": -1},
        "row": {"vector": ["Muon_pt", "MET_pt"], "pad": np.nan},
    }
    recipe = {
        "files": write_root(folder / "a.root", events),
        "inputs": inputs,
        "label": "nJet > 2",
        "classes": ["a", "b"],
    }
    recipe["storage"] = "ragged" if request.param == "parquet" else "padded"
    return build(
        recipe, data_dir=folder, file_format=request.param, shard_size="9kB"
    ).as_data_source("train")


def entries(batches):
    return [batch["origin"]["entry"].tolist() for batch in batches]


@pytest.mark.parametrize("shuffle", ["full", "blocks"])
@pytest.mark.parametrize("ranks", [1, 3])
def test_every_event_once_per_epoch_across_ranks(source, ranks, shuffle):
    by_rank = [
        entries(hep_datasets.batches(source, 50, 7, (rank, ranks), 2, shuffle=shuffle))
        for rank in range(ranks)
    ]
    epochs = [
        [e for own in by_rank for batch in own[len(own) // 2 * i :][: len(own) // 2] for e in batch]
        for i in (0, 1)
    ]
    assert sorted(epochs[0]) == sorted(epochs[1]) == list(range(EVENTS))
    assert np.mean(np.equal(*epochs)) < 0.02
    full = [
        entries(hep_datasets.batches(source, 50, 7, (rank, ranks), drop_remainder=True))
        for rank in range(ranks)
    ]
    assert np.shape(full) == (ranks, EVENTS // (50 * ranks), 50)
    assert len(np.unique(full)) == np.size(full)


def test_a_block_shuffle_draws_on_a_few_blocks_at_a_time(source):
    ordered = np.concatenate(entries(hep_datasets.batches(source, 100, seed=None)))
    assert ordered.tolist() == source.read_batch(range(EVENTS))["origin"]["entry"].tolist()
    shard_of = np.empty(EVENTS, int)
    shard_of[ordered] = np.repeat(
        *zip(*enumerate(source.dataset_info.splits["train"].shard_lengths), strict=True)
    )
    spread = {
        kind: len(set(shard_of[entries(hep_datasets.batches(source, 150, shuffle=kind))[0]]))
        for kind in ("full", "blocks")
    }
    assert spread["blocks"] == 8 < spread["full"]


@pytest.mark.stress
def test_workers_and_checkpoints(source):
    batches = hep_datasets.batches(source, 100, epochs=2)
    expected = entries(batches)
    pipeline = batches.to_iter_dataset()
    if "Tf" in source.rows.kind.__name__:
        pipeline = pipeline.mp_prefetch(grain.MultiprocessingOptions(2))
    first = iter(pipeline)
    seen = entries(next(first) for _ in range(13))
    resumed = iter(pipeline)
    resumed.set_state(first.get_state())
    assert seen + entries(resumed) == expected
    assert len(hep_datasets.batches(source, 100, epochs=None)[10**12]["label"]) in (100, 3)


@pytest.mark.parametrize(
    "arguments",
    [{"shard": (2, 2)}, {"epochs": 0}, {"seed": -1}, {"shard": (0, 20), "drop_remainder": True}],
)
def test_wrong_arguments(source, arguments):
    with pytest.raises(hep_datasets.Error):
        hep_datasets.batches(source, 100, **arguments)


@pytest.mark.parametrize("max_bytes", [None, 40_000])
def test_padding_on_the_device_equals_the_host(source, max_bytes):
    options = {"seed": 3, "shard": (1, 2), "epochs": 2}
    on_device = hep_datasets.device_batches(source, 64, max_bytes=max_bytes, **options)
    found, expected = list(on_device), joined(hep_datasets.batches(source, 64, **options))
    assert on_device.resident == (max_bytes is None)
    assert isinstance(found[0]["inputs"]["jets"], jax.Array)
    assert_same(joined(found), expected | {"label": expected["label"].astype("i4")})
    assert_same(flat(next(on_device.starting_at(11))), flat(found[11]))
