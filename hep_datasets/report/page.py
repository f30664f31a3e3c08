"""The report as one HTML page. Its script draws the plots, from numbers that the page carries."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from typing import Any

import jinja2
import numpy as np

from hep_datasets.basics.messages import date_text, printable, size_text
from hep_datasets.report.dataset import Sampled
from hep_datasets.report.findings import KINDS, share
from hep_datasets.report.histograms import Pair
from hep_datasets.report.lengths import list_lengths
from hep_datasets.report.sample import Values

_MOST_WORDS = 64


@dataclass(frozen=True)
class Card:
    """What the page says of one feature."""

    pair: Pair
    facts: str
    words: tuple[str, ...]
    findings: dict[str, str]

    @classmethod
    def of(cls, values: Values, pair: Pair, findings: dict[str, str]) -> "Card":
        feature, physical = values.feature, values.physical
        facts = [f"{len(physical):,} values"]
        if feature.vocabulary is not None:
            facts.append(f"text, {len(feature.vocabulary):,} different")
        elif len(physical):
            facts += [
                f"{physical.min():.4g} to {physical.max():.4g}",
                f"mean {physical.mean():.4g}",
            ]
        facts.append(
            "unscaled" if (feature.center, feature.factor) == (0, 1) else f"{feature.scale} scaling"
        )
        if feature.clip:
            facts.append(
                "clipped to [{:g}, {:g}] after scaling, in both plots".format(*feature.clip)
            )
        return cls(pair, " · ".join(facts), (feature.vocabulary or ())[:_MOST_WORDS], findings)


def page(data: Sampled, cards: Sequence[Card]) -> str:
    files = resources.files(__package__)
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters |= {
        "count": "{:,}".format,
        "share": share,
        "size": size_text,
        "date": date_text,
    }
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    shown, lengths = np.unique(data.series).tolist(), list(list_lengths(data))
    plots = {
        f"l{i}": _plot(item.histogram, shown) | {"cut": item.places}
        for i, item in enumerate(lengths)
    }
    for index, card in enumerate(cards):
        plots[f"p{index}"] = _plot(card.pair.physical, shown) | {
            "words": [printable(word) for word in card.words]
        }
        plots[f"s{index}"] = _plot(card.pair.scaled, shown)
    found = {
        kind: [(i, card) for i, card in enumerate(cards) if kind in card.findings] for kind in KINDS
    }
    return environment.from_string(files.joinpath("page.html").read_text("utf-8")).render(
        data=data,
        record=data.build.record,
        classes=(classes := data.class_counts()),
        labels=list(dict.fromkeys(name for counts in classes.values() for name in counts)),
        series=[data.classes.names[index] for index in shown],
        cards=cards,
        kinds=KINDS,
        found={kind: members for kind, members in found.items() if members},
        lengths=lengths,
        plots=plots,
        style=files.joinpath("page.css").read_text("utf-8"),
        script=files.joinpath("page.js").read_text("utf-8"),
    )


def _plot(histogram: Any, shown: list[int]) -> dict[str, Any]:
    """Each series starts with its underflow and ends with its overflow."""
    edges, contents = histogram.axes[0].edges, histogram.values(flow=True).T[shown].tolist()
    series = [
        [int(x) if x.is_integer() and abs(x) < 1e9 else float(f"{x:.4g}") for x in row]
        for row in contents
    ]
    return {"low": float(edges[0]), "high": float(edges[-1]), "series": series}
