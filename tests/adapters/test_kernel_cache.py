"""The cache of compiled kernels, through real processes and real files."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tfds_adapters.native.kernel_cache import MOST_FILES

pytestmark = pytest.mark.stress

SOURCES = {
    "low/__init__.py": "",
    "low/constants.py": "import numpy as np\nSCALE = 10\nTABLE = np.arange(2000)\n",
    "low/callee.py": """
from numba import types
from low.constants import SCALE
from tfds_adapters.native.compiling import intrinsic, kernel

def emitted(context):
    return context.get_constant(types.int64, 5000)

@intrinsic
def offset(_):
    return types.int64(), lambda context, *_: emitted(context)

@kernel
def scaled(x):
    return SCALE * x + 1 + offset()
""",
    "high/__init__.py": "",
    "high/caller.py": """
from typing import NamedTuple
import numpy as np
from low import callee, constants
from tfds_adapters.native.compiling import kernel

class Pair(NamedTuple):
    x: int
    y: int

@kernel
def total(pair):
    return callee.scaled(pair.x) + constants.TABLE[1000]

@kernel
def item(array, index):
    return array[index]
""",
}
CALL = "from high.caller import *; print(total(Pair(x=2, y=3)))"
ANSWER = 10 * 2 + 1 + 5000 + 1000


@pytest.fixture(autouse=True)
def packages(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NUMBA_DEBUG_CACHE", "1")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.delenv("NUMBA_BOUNDSCHECK", raising=False)
    for name, text in SOURCES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)


def start(code=CALL, **variables):
    command = [sys.executable, "-c", code]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | variables)


def outcome(process):
    """The last line that it printed, and how many kernels it saved and loaded."""
    output, _ = process.communicate(timeout=300)
    assert process.returncode == 0
    return json.loads(output.splitlines()[-1]), output.count("data saved"), output.count("loaded")


def run(code=CALL, **variables):
    return outcome(start(code, **variables))


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


def entries():
    return sorted(Path().rglob("*.kernel"))


def test_a_caller_follows_every_edit_in_another_package():
    assert run() == (ANSWER, 2, 0)
    files = entries()
    edit("low/callee.py", "@kernel", "def unrelated():\n    pass\n\n# A comment.\n@kernel")
    assert run() == (ANSWER, 0, 1)
    edit("low/callee.py", "x + 1", "x + 2")
    assert run() == (ANSWER + 1, 2, 0)
    edit("low/constants.py", "SCALE = 10", "SCALE = 20")
    assert run() == (ANSWER + 21, 2, 0)
    edit("low/callee.py", "5000", "5300")  # in a function that an intrinsic calls
    assert run() == (ANSWER + 321, 2, 0)
    edit("low/constants.py", "(2000)", "(2000)\nTABLE[1000] += 4000")
    assert run() == (ANSWER + 4321, 1, 1)
    assert entries() == files  # replaced, and not added to
    edit("high/caller.py", "x: int\n    y: int", "y: int\n    x: int")
    assert run() == (ANSWER + 4321, 1, 1)


def test_an_edit_during_a_run_does_not_pass_old_code_off_as_new():
    editing = "p = __import__('pathlib').Path('low/callee.py')\n"
    editing += "p.write_text(p.read_text().replace('x + 1', 'x + 2'))\n"
    assert run(f"import high.caller\n{editing}{CALL}")[0] == ANSWER
    assert run()[0] == ANSWER + 1


def test_code_with_bounds_checks_is_kept_apart():
    beyond_the_end = """
from high.caller import *
try:
    print(item(np.arange(9)[:3], 5))
except IndexError:
    print('"refused"')
"""
    assert run(beyond_the_end) == (5, 1, 0)
    assert run(beyond_the_end, NUMBA_BOUNDSCHECK="1") == ("refused", 1, 0)
    assert run(beyond_the_end) == (5, 0, 1)


def test_a_damaged_entry_is_compiled_again():
    run()
    caller, callee = entries()
    whole = caller.read_bytes()
    middle = len(whole) // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    for damaged in (b"", whole[:middle], bytes(len(whole)), flipped, callee.read_bytes()):
        caller.write_bytes(damaged)
        assert run() == (ANSWER, 1, 1)
    assert run() == (ANSWER, 0, 1)


def test_a_full_disk_costs_only_the_cache():
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)); "
    assert run(limit + CALL) == (ANSWER, 0, 0)
    assert entries() == []


def test_kernels_run_where_no_folder_can_be_written():
    for name in ("low/__pycache__", "high/__pycache__", "home"):
        Path(name).touch()  # a file in a folder's place stops even root
    assert run(XDG_CACHE_HOME=str(Path("home").absolute())) == (ANSWER, 0, 0)


def test_processes_may_write_at_once():
    processes = [start() for _ in range(4)]
    assert [outcome(process)[0] for process in processes] == [ANSWER] * 4
    assert len(entries()) == 2
    assert run() == (ANSWER, 0, 1)


def test_the_oldest_entries_make_room():
    folder = Path("high/__pycache__")
    folder.mkdir()
    for age in range(MOST_FILES + 50):
        (folder / f"renamed-{age}.kernel").touch()
        os.utime(folder / f"renamed-{age}.kernel", (0, 1_000_000 - age))
    assert run() == (ANSWER, 2, 0)
    kept = {path.stem for path in folder.iterdir() if not path.name.startswith("caller.total")}
    assert kept == {f"renamed-{age}" for age in range(MOST_FILES - 1)}


FINGERPRINTS = """
import importlib, json, pathlib
from numba.extending import is_jitted
import hep_datasets, tfds_adapters
from tfds_adapters.native.fingerprint import fingerprint
fingerprints = {}
for package in (hep_datasets, tfds_adapters):
    folder = pathlib.Path(package.__file__).parent
    for path in sorted(folder.rglob("*.py")):
        if "@kernel" in path.read_text():
            name = ".".join(path.relative_to(folder.parent).with_suffix("").parts)
            for key, value in vars(importlib.import_module(name)).items():
                if is_jitted(value):
                    fingerprints[f"{name}.{key}"] = fingerprint(value).hex()
print(json.dumps(fingerprints))
"""


def test_every_real_kernel_has_one_fingerprint_in_all_processes():
    """Otherwise it would be compiled in each."""
    first, second = [run(FINGERPRINTS, PYTHONHASHSEED=seed)[0] for seed in "12"]
    assert len(first) > 40
    assert first == second
