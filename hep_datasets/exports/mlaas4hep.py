"""Writing MLaaS4HEP's specs files."""

import json
from pathlib import Path

from hep_datasets.basics.errors import Error
from hep_datasets.expressions.syntax import is_branch
from hep_datasets.specs import Specs

_NO_VALUES = (1e15, -1e15)


def export(specs: Specs, path: Path) -> None:
    group = specs.groups[0]
    problems = ["more than one group"] * (len(specs.groups) > 1) + ["a group of objects"] * (
        group.kind != "vector"
    )
    for feature in group.features:
        if not is_branch(feature.expression, specs.define):
            problems.append(f"the expression {feature.name}")
        elif feature.scale != "minmax" or feature.clip or feature.missing:
            problems.append(f"scaling other than plain minmax, as on {feature.name}")
    if list(group.features) != sorted(
        group.features, key=lambda feature: (feature.jagged, feature.name)
    ):
        problems.append("an order other than flat branches by name, then jagged ones by name")
    if problems:
        raise Error("MLaaS4HEP's specs cannot express:\n  " + "\n  ".join(problems[:20]))
    bounds = {
        f.name: _NO_VALUES if f.min is None or f.max is None else (f.min, f.max)
        for f in group.features
    }
    document = {
        "jdim": {feature.name: feature.places for feature in group.features if feature.jagged},
        "minv": {name: low for name, (low, _) in bounds.items()},
        "maxv": {name: high for name, (_, high) in bounds.items()},
        "fkeys": [feature.name for feature in group.features if not feature.jagged],
        "jkeys": [feature.name for feature in group.features if feature.jagged],
        "nans": {
            name: (0 - low) / (high - low) if high != low else 0.0
            for name, (low, high) in bounds.items()
        },
    }
    path.write_text(json.dumps(document) + "\n")
