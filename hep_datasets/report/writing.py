"""`report`: from a dataset's folder to the page and the ROOT file."""

from pathlib import Path

from hep_datasets.basics.errors import Error
from hep_datasets.report import histograms
from hep_datasets.report.dataset import Sampled
from hep_datasets.report.findings import KINDS, findings
from hep_datasets.report.page import Card, page
from hep_datasets.report.replacing import placed


def write_report(directory: Path, out: Path) -> tuple[str, list[Path]]:
    """Returns a line on the findings, and the files written. The page is the last."""
    if out.suffix.lower() not in (".html", ".htm"):
        raise Error(f"{out}: the report's name must end in .html")
    root_file = out.with_suffix(
        ".histograms.root"
    )  # not plain .root, which may well be the name of an input
    data, cards = Sampled.of(directory), []
    with placed(out) as scratch:
        for values, losses in data.features():
            pair = histograms.Pair.suited_to(values, data.classes)
            pair.fill(values, data.series, data.batch)
            cards.append(Card.of(values, pair, findings(values, losses, data)))
        scratch.write_text(page(data, cards), "utf-8")
        histograms.save((card.pair for card in cards), data.classes, root_file)
    counts = {
        kind.badge: sum(name in card.findings for card in cards) for name, kind in KINDS.items()
    }
    summary = ", ".join(f"{badge} {count:,}" for badge, count in counts.items() if count)
    return f"findings: {summary or 'none'}", [root_file, out]
