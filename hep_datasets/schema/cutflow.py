"""How many events are left after each cut."""

from dataclasses import dataclass

from hep_datasets.basics.messages import table


@dataclass(frozen=True)
class Cut:
    name: str
    events: int
    weighted: float | None


def cutflow_text(cutflow: dict[str, list[Cut]]) -> str:
    weighted = any(cut.weighted is not None for cuts in cutflow.values() for cut in cuts)
    rows = [
        [
            sample if cut is cuts[0] else "",
            cut.name,
            f"{cut.events:,}",
            *([f"{cut.weighted:,.6g}"] if weighted else []),
        ]
        for sample, cuts in cutflow.items()
        for cut in cuts
    ]
    return table(["sample", "cutflow", "events", *["weighted"] * weighted], rows, "<<")
