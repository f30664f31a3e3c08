"""Recipes that build as they always did, but hardly do what their author meant."""

import numpy as np
import pytest

from support import build, warnings_of, write_root


def labelled(*labels, **more):
    columns = {"x": np.arange(4.0), "genTtbarId": np.array([0, 53, 151, 141]), "top": [1, 0, 1, 0]}
    samples = {
        f"s{index}": {"files": write_root(f"{index}.root", columns), "label": label}
        for index, label in enumerate(labels)
    }
    return build({"samples": samples, "branches": "x"} | more)


@pytest.mark.parametrize(
    "labels",
    [
        ("genTtbarId % 100 > 50", "qcd"),
        ("genTtbarID % 100 > 50", "qcd"),
        ("where(top, 1, 2)", "qcd"),
        ("genTtbarId", "genTtbarId"),
    ],
)
def test_an_expression_as_a_sample_s_label_gets_a_warning(labels):
    builder = labelled(*labels)
    assert labels[0] in builder.specs.classes
    (warning,) = warnings_of(builder)
    assert warning.endswith(f"label: {labels[0]!r}")


def test_class_names_are_silent():
    assert warnings_of(labelled("top", "tt+jets", "H->bb", "Z(ll)", "W jets", "T1-1000")) == []
    assert warnings_of(labelled("x > 2", "low", classes=["low", "x > 2"])) == []
