"""The `hep-datasets` command. Nothing heavy is imported until a command runs."""

import gc
import importlib
import logging
import os
import signal
import sys
import threading
from collections.abc import Sequence

from hep_datasets.basics.errors import Error
from hep_datasets.basics.messages import LOG, printable
from hep_datasets.cli.arguments import parse


def run() -> None:
    """The console script. It leaves without taking the libraries apart, which takes longer than a small build."""
    gc.set_threshold(200_000)  # imports make a million objects and no garbage
    sys.unraisablehook = _keep_ctrl_c
    status = main()
    gc.freeze()
    sys.exit(status)


def _keep_ctrl_c(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops a Ctrl-C that lands in a finaliser, of which every import runs one. This sends it again."""
    if lost.exc_type is KeyboardInterrupt:
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    else:
        sys.__unraisablehook__(lost)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse(sys.argv[1:] if argv is None else argv)
    module, _, function = arguments.command.partition(":")
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("warning: %(message)s"))
    LOG.addHandler(handler)
    LOG.propagate = False
    try:
        getattr(importlib.import_module(f"{__name__}.{module}"), function)(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # as under `| head`
    except (Error, OSError) as error:
        problem = (
            f"{error.filename}: {error.strerror}"
            if isinstance(error, OSError) and error.filename
            else str(error)
        )
        print(f"error: {printable(problem)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("interrupted; a build resumes if you run the same command again", file=sys.stderr)
        return 130
    finally:
        LOG.removeHandler(handler)
        LOG.propagate = True
    return 0
