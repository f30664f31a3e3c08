import subprocess
import sys

import pytest

from support import PROJECT


@pytest.mark.examples
@pytest.mark.parametrize("framework", ["keras", "jax", "torch"])
def test_example_beats_chance(framework):
    done = subprocess.run(
        [sys.executable, PROJECT / f"examples/train_{framework}.py"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert (
        float(done.stdout.rpartition("test accuracy:")[2]) > 0.7
    )  # chance is 0.5, with a spread of 0.011
