"""New events must get what training saw, or the user must hear that they do not."""

import numpy as np

import hep_datasets
from support import (
    assert_same,
    build,
    by_origin,
    in_file_order,
    joined,
    write_root,
)

PLAIN = {"branches": "pt", "scale": "none"}


def values(builder):
    return in_file_order(builder)["inputs/features"][:, 0].tolist()


def test_specs_as_an_object_bring_their_rename_and_non_finite():
    file = write_root("a.root", {"pt": [1.0, 2.0, 3.0], "pt_nom": [10.0, np.nan, 30.0]})
    trained = build({"files": file, "rename": {"pt_nom": "pt"}, "non_finite": "drop"} | PLAIN)
    by_path, by_object = (
        by_origin(joined(hep_datasets.stream({"files": file}, specs=specs)))
        for specs in (trained.data_dir, trained.specs)
    )
    assert by_object["inputs/features"].tolist() == [[10], [30]]
    assert_same(by_object, by_path)
