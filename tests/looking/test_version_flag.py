import re

import hep_datasets
from support import command, python


def test_the_version_is_the_packages():
    done = command("--version")
    assert done.returncode == 0
    assert done.stdout == f"hep-datasets {hep_datasets.__version__}\n"
    assert re.fullmatch(r"hep-datasets \d+\.\d+\.\d+\n", done.stdout)


def test_version_and_help_import_no_numpy():
    code = """
import contextlib, sys
from hep_datasets.cli import main
for flag in ("--version", "--help"):
    with contextlib.suppress(SystemExit):
        main([flag])
print("numpy" in sys.modules)
"""
    lines = python(code).splitlines()
    assert lines[0] == f"hep-datasets {hep_datasets.__version__}"
    assert lines[1].startswith("usage: hep-datasets")
    assert lines[-1] == "False"


def test_other_flags_still_go_after_the_command():
    done = command("--json", "list")
    assert done.returncode == 2
    assert "--json; flags go after the command" in done.stderr


def test_the_readers_verbose_flag_can_still_be_cut_short():
    done = command("reader", "--fin", "toy://signal.root", "--ver")
    assert done.returncode == 0, done.stderr
    assert done.stdout.split()[:4] == ["branch", "places", "min", "max"]
