"""Every command's arguments and help."""

import argparse
from collections.abc import Sequence
from typing import Any

from tfds_adapters.formats import BUILT_IN
from tfds_adapters.formats.naming import TEMPLATES


def _count(text: str) -> int:
    if not text.replace("_", "").isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, got {text!r}")
    return int(text)


def number(text: str) -> float:
    """argparse puts this function's name in its message."""
    return float(text.removeprefix("np."))


def _command(commands: Any, name: str, target: str, summary: str) -> argparse.ArgumentParser:
    command: argparse.ArgumentParser = commands.add_parser(
        name, help=summary, description=summary, allow_abbrev=False
    )
    command.set_defaults(command=target, parser=command)
    return command


def _data_dir(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--data-dir", metavar="D", help="default: $TFDS_DATA_DIR, else ~/tensorflow_datasets"
    )


def _dataset(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "dataset", metavar="DATASET", help="a dataset's folder, or the name of a build"
    )
    _data_dir(command)


def _inputs(command: argparse.ArgumentParser) -> None:
    what = "a recipe (.yaml), or files, globs and .txt lists; with none, a toy simulation"
    command.add_argument("inputs", nargs="*", metavar="RECIPE | FILE", help=what)
    command.add_argument("--tree", metavar="T", help="default: the only tree, else Events")
    command.add_argument(
        "--workers", type=_count, metavar="N", help="processes; default: all cores"
    )
    command.add_argument(
        "--max-events", type=_count, metavar="N", help="read N events, shared among the files"
    )
    command.add_argument(
        "--preproc", metavar="FILE", help="a Python file that defines preprocessing(record)"
    )
    command.add_argument(
        "--scheduler", metavar="URL", help="run on the Dask scheduler at tcp://HOST:PORT"
    )
    _data_dir(command)


def _reader(command: argparse.ArgumentParser) -> None:
    command.allow_abbrev = True  # as MLaaS4HEP's does
    add = command.add_argument
    add("--fin", required=True, metavar="FILE", help="the input, in any format")
    add("--fout", metavar="FILE", help="write MLaaS4HEP's specs here")
    add("--preproc", metavar="FILE", help="a Python file that defines preprocessing(record)")
    add("--nan", type=number, default="nan", help="the padding; default: nan")
    add("--branch", metavar="TREE", help="default: the only tree, else Events")
    add("--identifier", metavar="A,B", help="default: run,event,luminosityBlock")
    add("--branches", default="", metavar="A,B | FILE", help="default: all")
    add("--exclude-branches", metavar="A,B | FILE")
    add(
        "--nevts",
        type=int,
        default=5,
        help="events to read, -1 for all, or 0 for two chunks; default: 5",
    )
    add("--chunk-size", type=_count, default=1000, help="events per batch; default: 1000")
    add("--specs", metavar="FILE", help="use these statistics in place of fitting")
    add("--redirector", metavar="URL", help="resolves /store/... names; it has no default")
    add("--info", action="store_true", help="list the branches and stop")
    add("--hists", action="store_true", help="write histograms to hists.root")
    add(
        "--verbose",
        type=int,
        nargs="?",
        const=1,
        default=0,
        help="1 shows the specs, 2 every vector too",
    )


def _storage(command: argparse.ArgumentParser, *, required: bool) -> None:
    command.add_argument(
        "--format",
        choices=BUILT_IN,
        required=required,
        help=None if required else "default: tfrecord",
    )
    command.add_argument(
        "--naming", choices=TEMPLATES, help="default: suffix for parquet, root and avro, else infix"
    )


def _parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        "hep-datasets", description="From particle-physics event files to training data."
    )
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    build = _command(commands, "build", "building:build", "build a dataset and print its folder")
    _inputs(build)
    _storage(build, required=False)
    build.add_argument("--shard-size", metavar="SIZE", help="before compression; default: 256MB")
    build.add_argument("--specs", metavar="FILE", help="use these statistics in place of fitting")
    build.add_argument(
        "--dry-run", action="store_true", help="estimate events, shapes and size from a sample"
    )

    specs = _command(
        commands, "specs", "building:specs", "run the first pass alone and write specs.json"
    )
    _inputs(specs)
    specs.add_argument("-o", "--out", metavar="FILE", help="default: standard output")

    inspect = _command(
        commands, "inspect", "looking:inspect", "show what a file or a dataset holds"
    )
    inspect.add_argument("target", metavar="FILE | DATASET")
    inspect.add_argument(
        "pattern",
        nargs="?",
        metavar="PATTERN",
        help="only the branches that match, such as 'Jet_*'",
    )
    inspect.add_argument("--tree", metavar="T", help="default: every tree")
    inspect.add_argument(
        "--storage", action="store_true", help="show clusters, pages and compression"
    )
    inspect.add_argument("--json", action="store_true", help="print JSON")
    _data_dir(inspect)

    init = _command(commands, "init", "looking:init", "write a starter recipe for a file")
    init.add_argument("file", metavar="FILE")
    init.add_argument(
        "--tree", metavar="T", help="default: the only tree, else Events, else the largest"
    )
    init.add_argument("-o", "--out", metavar="RECIPE", help="default: standard output")

    report = _command(
        commands, "report", "looking:report", "write a page of findings and histograms"
    )
    _dataset(report)
    report.add_argument(
        "-o", "--out", metavar="FILE", default="report.html", help="default: report.html"
    )

    _data_dir(
        _command(commands, "list", "looking:list_builds", "list the builds in a data directory")
    )

    export = _command(
        commands, "export", "datasets:export", "write a dataset's preprocessing for another program"
    )
    _dataset(export)
    export.add_argument("--to", choices=["cmssw", "mlaas4hep"], required=True)
    export.add_argument(
        "-o", "--out", metavar="PATH", help="a folder or a .json file; default: the current folder"
    )

    convert = _command(
        commands, "convert", "datasets:convert", "copy any TFDS dataset into another format"
    )
    _dataset(convert)
    _storage(convert, required=True)
    convert.add_argument(
        "-o", "--out", metavar="DIR", required=True, help="the new dataset's folder"
    )

    _dataset(
        _command(
            commands,
            "verify",
            "datasets:verify",
            "check every shard against its checksum and count",
        )
    )

    clean = _command(commands, "clean", "datasets:clean", "remove what unfinished builds have left")
    clean.add_argument(
        "--superseded", action="store_true", help="also remove builds that a newer one has replaced"
    )
    clean.add_argument("--dry-run", action="store_true", help="only say what would be removed")
    _data_dir(clean)

    _reader(
        _command(
            commands, "reader", "reader:read", "read a file with the flags of MLaaS4HEP's reader"
        )
    )
    return top


def parse(words: Sequence[str]) -> argparse.Namespace:
    """Flags may stand between files, which argparse allows only in a parser without subcommands."""
    top = _parser()
    arguments, left_over = top.parse_known_args(words)
    if words[0].startswith("-"):
        top.error(f"unrecognized arguments: {words[0]}; flags go after the command")
    command: argparse.ArgumentParser = arguments.parser
    return command.parse_intermixed_args(words[1:]) if left_over else arguments
