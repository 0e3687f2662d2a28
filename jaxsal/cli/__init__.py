"""The `jaxsal` command."""

import gc
import importlib
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from jaxsal.cli.arguments import parse_arguments
from jaxsal.errors import InputError


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. Bad input gets one line on standard error."""
    arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
    # All else is imported late, so that --help and a wrong flag do not wait.
    from jaxsal.usercode import run_file

    try:
        _set_up_libraries()
        for path in arguments.code:
            run_file(path)
        module = importlib.import_module(f"jaxsal.cli.{arguments.module}")
        return getattr(module, arguments.command.replace("-", "_"))(arguments) or 0
    except (InputError, OSError) as error:
        report(error)
        return 1
    except KeyboardInterrupt:
        return 130


def command(*words: str) -> NoReturn:
    """`main` as a whole process, with `words` before its arguments."""
    # JAX makes a million lasting objects. Searching them for cycles would slow the start.
    gc.set_threshold(200_000)
    # As Ctrl-C does, this then unwinds through the writers, which remove what is half done.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    status = main([*words, *sys.argv[1:]])
    gc.freeze()
    sys.exit(status)


def report(error: object) -> None:
    print(f"jaxsal: {error}", file=sys.stderr)


def _set_up_libraries() -> None:
    import logging

    from jaxsal.io.cache import cache_folder, trim_daily

    trim_daily()
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache_folder() / "compiled"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    # An entry that a kill or a full disk cut short is simply compiled again.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    # The libraries' own notices would bury the one line that an error gets.
    warnings.filterwarnings("ignore", module="PIL")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    logging.getLogger("absl").setLevel(logging.CRITICAL)
