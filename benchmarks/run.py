"""Prints the project's rates beside their baselines, as Markdown. Each figure is the median of several rounds.

python benchmarks/run.py [--rounds 3] [SECTION ...]
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import workloads
from running import DATA, baselines, build, peers, rates
from tfds_adapters.formats import BUILT_IN
from workloads import SAMPLE, SHARED, Workload

Figures = dict[str, float]
Row = Iterable[object]


def medians(one_round: Callable[[], Figures], rounds: int) -> Figures:
    found = [one_round() for _ in range(rounds)]
    return {name: statistics.median(figures[name] for figures in found) for name in found[0]}


def show(title: str, header: str, rows: Iterable[Row]) -> None:
    lines = [header.split("|"), ["---"] * len(header.split("|")), *rows]
    print(
        f"\n### {title}\n",
        *("| " + " | ".join(map(str, line)) + " |" for line in lines),
        sep="\n",
        flush=True,
    )


def thousands(rate: float) -> str:
    return f"{float(f'{rate:.3g}'):,.0f}"


def formats(workload: Workload, rounds: int) -> None:
    def one_round() -> Figures:
        found = baselines(workload) | (peers(workload) if workload.keys else {})
        start_up = build(workload.recipe((SAMPLE,))).seconds
        for name in BUILT_IN:
            built = build(workload.recipe(), "--format", name)
            own = {
                "build": workload.events / built.seconds,
                "bytes": built.nbytes / workload.events,
            }
            measures = ["shuffled", "tf_batches", *["tf_examples"] * (name == "tfrecord")]
            own |= rates(
                built.folder, *measures, *["in_order", "random_rows"] * bool(workload.keys)
            )
            own["steady"] = workload.events / (built.seconds - start_up)
            found |= {f"{name} {key}": value for key, value in own.items()}
        return found

    found = medians(one_round, rounds)

    def ratio(title: str, ours: str, baseline: str) -> Row:
        return (
            title,
            thousands(found[ours]),
            baseline,
            thousands(found[baseline]),
            f"{found[ours] / found[baseline]:.1f}x",
        )

    best = max((f"{name} shuffled" for name in BUILT_IN), key=found.__getitem__)
    rows = [
        *(ratio(f"Build, {name}", f"{name} build", "stock_build") for name in BUILT_IN),
        ratio("Build, tfrecord, less start-up", "tfrecord steady", "stock_build"),
        ratio("Build, tfrecord, less start-up", "tfrecord steady", "uproot_once"),
        *(
            ratio(f"Shuffled epoch, {name}", f"{name} shuffled", "stock_source")
            for name in BUILT_IN
        ),
        *(
            ratio(f"`tfds.load(batch_size=1024)`, {name}", f"{name} tf_batches", "stock_tf_data")
            for name in BUILT_IN
        ),
        ratio("`tfds.load(…).batch(1024)`, tfrecord", "tfrecord tf_examples", "stock_tf_data"),
        *(
            ratio("Shuffled epoch, best format", best, peer)
            for peer in ("RDataLoader", "weaver")
            if peer in found
        ),
    ]
    show(f"The {workload.name} workload", "Measure|Events/s|Baseline|Its events/s|Ratio", rows)
    if workload.keys:
        keys = ("bytes", "build", "tf_batches", "in_order", "shuffled", "random_rows")
        header = "Format|Bytes per event|Build|tf.data|`batches`, in order|`batches`, shuffled|Fully random"
        show(
            "Formats",
            header,
            [(name, *(thousands(found[f"{name} {key}"]) for key in keys)) for name in BUILT_IN],
        )


def lzma(rounds: int) -> None:
    workload = workloads.lzma()
    found = medians(
        lambda: baselines(workload) | {"ours": workload.events / build(workload.recipe()).seconds},
        rounds,
    )
    rows = [
        (thousands(found["ours"]), n, thousands(found[n]), f"{found['ours'] / found[n]:.1f}x")
        for n in ("stock_build", "uproot_once")
    ]
    show("The typical workload in LZMA", "Build, events/s|Baseline|Its events/s|Ratio", rows)


def jets(rounds: int) -> None:
    workload, storages = workloads.jets(), ("padded", "ragged")

    def one_round() -> Figures:
        found: Figures = {}
        for storage in storages:
            built = build(workload.recipe(storage=storage))
            own = {
                "bytes": built.nbytes / workload.events,
                "build": workload.events / built.seconds,
            }
            own |= rates(built.folder, "shuffled", "host_padding", "device_padding")
            found |= {f"{storage} {key}": value for key, value in own.items()}
        return found

    found = medians(one_round, rounds)
    keys = ("bytes", "build", "shuffled", "host_padding", "device_padding")
    rows = [
        (storage, *(thousands(found[f"{storage} {key}"]) for key in keys)) for storage in storages
    ]
    rows.append(
        (
            "ragged / padded",
            *(f"{found[f'ragged {key}'] / found[f'padded {key}']:.2f}" for key in keys),
        )
    )
    show(
        "The jet workload, TFRecord",
        "Storage|Bytes per jet|Build|`batches`|`batches`, then copied to JAX|`device_batches`",
        rows,
    )


def inputs(rounds: int) -> None:
    rows = []
    for path, library in zip(
        workloads.input_formats(),
        ("uproot", "pyarrow", "fastavro", "fastavro", "pyarrow", "pyarrow"),
        strict=True,
    ):
        found = medians(lambda path=path: rates(path, "our_reader", "usual_reader"), rounds)  # type: ignore[misc]
        ours, theirs = found.values()
        rows.append(
            (
                path.name.removeprefix("events."),
                thousands(ours),
                library,
                thousands(theirs),
                f"{ours / theirs:.2f}x",
            )
        )
    show("Input formats, one core", "Input|Events/s|Library|Its events/s|Ratio", rows)


def scale(rounds: int) -> None:
    def one_round(workload: Workload) -> Figures:
        built = build(workload.recipe(), watch=True)
        return {
            "seconds": built.seconds,
            "peak": built.peak_bytes,
            "scratch": built.scratch_bytes,
            "stored": built.nbytes,
        }

    rows = []
    pairs = [(one, workloads.repeated(one, 10)) for one in (workloads.typical(), workloads.wide())]
    for pair in (
        *pairs,
        (workloads.small_files(500), workloads.small_files(5000)),
        (workloads.jets(), workloads.repeated(workloads.jets(), 10)),
    ):
        found = [
            medians(lambda workload=workload: one_round(workload), rounds) for workload in pair
        ]  # type: ignore[misc]
        for workload, own in zip(pair, found, strict=True):
            sizes = (f"{own[key] / 1e6:,.0f}" for key in ("peak", "scratch", "stored"))
            ratios = (f"{own[key] / found[0][key]:.2f}" for key in ("seconds", "peak"))
            rows.append(
                (
                    pair[0].name.partition("_")[0],
                    f"{len(workload.files):,}",
                    f"{workload.events:,}",
                    f"{own['seconds']:.1f}",
                    *sizes,
                    *ratios,
                )
            )
    show(
        "Scaling",
        "Workload|Files|Events|Seconds|Peak MB per process|Scratch MB|Stored MB|Time ratio|Memory ratio",
        rows,
    )


def start_up(rounds: int) -> None:
    def one_round() -> Figures:
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", "import tensorflow_datasets, uproot"], check=True)
        imports = time.perf_counter() - start
        subprocess.run(
            [Path(sys.executable).with_name("hep-datasets"), "--help"],
            check=True,
            capture_output=True,
        )
        helping = time.perf_counter() - start - imports
        return {
            "imports": imports,
            "help": helping,
            "build": build(SHARED / "samples/root/uproot-HZZ.root").seconds,
        }

    found = medians(one_round, 3 * rounds)
    names = {
        "build": "`hep-datasets build uproot-HZZ.root`",
        "help": "`hep-datasets --help`",
        "imports": "Importing TFDS and uproot",
    }
    rows = [
        (title, f"{found[key]:.2f}", f"{found[key] / found['imports']:.2f}")
        for key, title in names.items()
    ]
    show("Start-up", "Command|Seconds|Ratio", rows)


SECTIONS: dict[str, Callable[[int], None]] = {
    "typical": lambda rounds: formats(workloads.typical(), rounds),
    "wide": lambda rounds: formats(workloads.wide(), rounds),
    **{section.__name__: section for section in (lzma, jets, inputs, scale, start_up)},
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=f"of {', '.join(SECTIONS)}; default: all"
    )
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    for file_format in BUILT_IN:  # so that Numba's cache is warm
        build(workloads.typical().recipe((SAMPLE,)), "--format", file_format)
    for section in arguments.sections or SECTIONS:
        SECTIONS[section](arguments.rounds)
    shutil.rmtree(DATA)
