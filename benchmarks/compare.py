"""Measures this tree side by side with another commit, and prints the medians as Markdown.

    python benchmarks/compare.py COMMIT [--rounds 3] [--formats A,B] [SECTION ...]

The two take turns, round by round, so that a busy spell of the machine hits both. The last column
is this tree's speed over the commit's: above 1, this tree is faster.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import workloads
from figures import Figures, medians, print_header, print_row, three_digits
from running import DATA, Program, build, output_of, rates, seconds_of
from tfds_adapters.formats import BUILT_IN
from workloads import FOLDER, PROJECT, SMALL_SAMPLE, Workload

DURATIONS = ("build", "help")
"""These figures are seconds. All others are events per second."""
WARM_UP_EVENTS = 20_000
SMALL_FILES = 500
PACKAGE_FOLDERS = {"hep_datasets": "hep_datasets", "tfds_adapters": "adapters/tfds_adapters"}


def unpack(commit: str) -> Path:
    """A folder with the commit's files. It is kept, and with it the commit's compiled kernels."""
    git = ["git", "-C", str(PROJECT)]
    full_hash = output_of([*git, "rev-parse", "--verify", f"{commit}^{{commit}}"]).strip()
    folder = FOLDER / f"commit-{full_hash[:12]}"
    if not folder.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        archive = subprocess.run([*git, "archive", full_hash], capture_output=True, check=True)
        unfinished = Path(tempfile.mkdtemp(dir=FOLDER))
        subprocess.run(["tar", "-x", "-C", unfinished], input=archive.stdout, check=True)
        unfinished.rename(folder)
    return folder


def program_in(sources: Path) -> Program:
    """The hep-datasets in a folder, whichever one is installed, with its bytecode compiled."""
    environment = dict(os.environ)
    environment["PYTHONPATH"] = os.pathsep.join([str(sources), str(sources / "adapters")])
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    command = (sys.executable, "-m", "hep_datasets")
    program = Program(command, sources, environment, working_directory=sources)
    output_of([sys.executable, "-m", "compileall", "-q", *PACKAGE_FOLDERS.values()], program)
    _check_imports(program)
    return program


def _check_imports(program: Program) -> None:
    """Measuring the same code twice would look like a perfect draw."""
    for package, folder in PACKAGE_FOLDERS.items():
        expected = program.sources / folder / "__init__.py"
        code = f"import {package}; print({package}.__file__)"
        # `-m` looks in the working directory first. A script does not, and nor does `-P`.
        for flags in (["-c"], ["-P", "-c"]):
            imported = Path(output_of([sys.executable, *flags, code], program).strip())
            if imported != expected:
                sys.exit(f"{package} is imported from {imported}, and not from {expected}")


@dataclass(frozen=True)
class Comparison:
    """The two programs, and how much to measure."""

    commit: Program
    this_tree: Program
    rounds: int
    formats: Sequence[str]

    def measure(self, title: str, one_round: Callable[[Program], Figures], rounds: int) -> None:
        """Prints a row for each figure of `one_round`. The two take turns to go first."""
        commit_rounds = []
        tree_rounds = []
        for round_number in range(rounds):
            if round_number % 2 == 0:
                commit_rounds.append(one_round(self.commit))
                tree_rounds.append(one_round(self.this_tree))
            else:
                tree_rounds.append(one_round(self.this_tree))
                commit_rounds.append(one_round(self.commit))
        commit_figures = medians(commit_rounds)
        tree_figures = medians(tree_rounds)
        for name in commit_figures:
            print_row([title, name, *_cells(name, commit_figures[name], tree_figures[name])])

    def measure_build(
        self, title: str, recipe: Path, flags: Sequence[str] = (), reads: Sequence[str] = ()
    ) -> None:
        """Times a build, and then the `reads` of `rates.py`, each program on its own build."""

        def one_round(program: Program) -> Figures:
            built = build(recipe, *flags, program=program)
            figures = {"build": built.seconds}
            if reads:
                figures |= rates(built.folder, *reads, program=program)
            return figures

        self.warm_up(recipe, flags, reads)
        self.measure(title, one_round, self.rounds)

    def warm_up(self, recipe: Path, flags: Sequence[str] = (), reads: Sequence[str] = ()) -> None:
        """Does the same work on a few events, which fills both Numba caches."""
        for program in (self.commit, self.this_tree):
            built = build(recipe, *flags, "--max-events", str(WARM_UP_EVENTS), program=program)
            if reads:
                rates(built.folder, *reads, program=program)


def _cells(name: str, of_commit: float, of_tree: float) -> list[str]:
    """The unit, the two figures, and how many times as fast this tree is."""
    if name in DURATIONS:
        return ["s", f"{of_commit:.2f}", f"{of_tree:.2f}", f"{of_commit / of_tree:.2f}x"]
    speed = f"{of_tree / of_commit:.2f}x"
    return ["events/s", three_digits(of_commit), three_digits(of_tree), speed]


def _fill_page_cache(workload: Workload) -> None:
    """Otherwise whichever goes first would wait for the disk."""
    for path in workload.files:
        path.read_bytes()


def typical(comparison: Comparison) -> None:
    _each_format(comparison, workloads.typical())


def wide(comparison: Comparison) -> None:
    _each_format(comparison, workloads.wide())


def _each_format(comparison: Comparison, workload: Workload) -> None:
    _fill_page_cache(workload)
    for file_format in comparison.formats:
        comparison.measure_build(
            f"{workload.name}, {file_format}",
            workload.recipe(),
            flags=["--format", file_format],
            reads=["shuffled", "tf_batches"],
        )


def jets(comparison: Comparison) -> None:
    workload = workloads.jets()
    _fill_page_cache(workload)
    for storage in ("padded", "ragged"):
        recipe = workload.recipe(storage=storage)
        comparison.measure_build(f"jets, {storage}", recipe, reads=["shuffled", "device_padding"])


def inputs(comparison: Comparison) -> None:
    for suffix, path in workloads.input_formats().items():
        _one_input(comparison, f"input, {suffix}", path)


def _one_input(comparison: Comparison, title: str, path: Path) -> None:
    """This needs no warm-up, because the rate is the best of several reads."""

    def one_round(program: Program) -> Figures:
        return rates(path, "our_reader", program=program)

    comparison.measure(title, one_round, comparison.rounds)


def small_files(comparison: Comparison) -> None:
    workload = workloads.small_files(SMALL_FILES)
    comparison.measure_build(f"{SMALL_FILES} small files", workload.recipe())


def start_up(comparison: Comparison) -> None:
    def one_round(program: Program) -> Figures:
        return {
            "help": seconds_of([*program.command, "--help"], program),
            "build": build(SMALL_SAMPLE, program=program).seconds,
        }

    comparison.warm_up(SMALL_SAMPLE)
    # These are short and noisy, so they get more rounds.
    comparison.measure("start-up", one_round, 3 * comparison.rounds)


SECTIONS: dict[str, Callable[[Comparison], None]] = {
    "typical": typical,
    "wide": wide,
    "jets": jets,
    "inputs": inputs,
    "small_files": small_files,
    "start_up": start_up,
}


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("commit", metavar="COMMIT")
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=f"of {', '.join(SECTIONS)}; default: all"
    )
    parser.add_argument("--rounds", type=int, default=3, metavar="N", help="default: 3")
    parser.add_argument(
        "--formats",
        type=lambda text: text.split(","),
        default=list(BUILT_IN),
        metavar="A,B",
        help="for typical and wide; default: all",
    )
    arguments = parser.parse_intermixed_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    for section in arguments.sections:
        if section not in SECTIONS:
            parser.error(f"there is no section {section!r}; choose from {', '.join(SECTIONS)}")
    for file_format in arguments.formats:
        if file_format not in BUILT_IN:
            parser.error(f"there is no format {file_format!r}; choose from {', '.join(BUILT_IN)}")
    return arguments


def main() -> None:
    arguments = _parse_arguments()
    comparison = Comparison(
        commit=program_in(unpack(arguments.commit)),
        this_tree=program_in(PROJECT),
        rounds=arguments.rounds,
        formats=arguments.formats,
    )
    columns = ["Workload", "Measure", "Unit", arguments.commit, "This tree", "Speed ratio"]
    print_header(f"This tree against {arguments.commit}", columns)
    for section in arguments.sections or SECTIONS:
        SECTIONS[section](comparison)
    shutil.rmtree(DATA, ignore_errors=True)


if __name__ == "__main__":
    main()
