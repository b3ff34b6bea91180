"""The `robustsat` command."""

from __future__ import annotations

import gc
import io
import signal
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

import click

from robustsat import __version__
from robustsat.cli.terminal import Exit, note
from robustsat.errors import Error, ReplayMismatch

# Each command's module. Only the one that runs is imported, so that a small job starts at once.
_MODULES = {
    "demo": "demo",
    "certify": "certify",
    "audit": "audit",
    "radius": "measure",
    "range": "measure",
    "explain": "explain",
    "prove": "prove",
    "sensitivity": "sensitivity",
    "train": "train",
    "init": "init",
    "verify": "verify",
    "check": "check",
    "lemma": "lemma",
}
_OBJECTS_PER_COLLECTION = 100_000  # at Python's default, collections slow the imports down


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        members = vars(import_module(f"{__name__}.{_MODULES[cmd_name]}")).values()
        return next(m for m in members if isinstance(m, click.Command) and m.name == cmd_name)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="robustsat %(version)s")
def robustsat() -> None:
    """Prove whether a classifier can be fooled near a point.

    The exit status is 0 for success, 1 for a negative answer, 2 for bad input, 3 when only a
    time limit stands in the way, and 130 after Ctrl-C.
    """


def run(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status. An expected error is one line."""
    try:
        return int(robustsat.main(arguments, "robustsat", standalone_mode=False) or Exit.SUCCESS)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return Exit.BAD_INPUT
    except click.Abort:
        return _fail("interrupted", Exit.INTERRUPTED)
    except click.ClickException as error:
        return _fail(error.format_message(), Exit.BAD_INPUT)
    except ReplayMismatch as error:
        return _fail(str(error), Exit.FAULT)
    except Error as error:
        return _fail(str(error), Exit.BAD_INPUT)
    except OSError as error:
        about = f"{error.filename}: " if error.filename else ""
        return _fail(f"{about}{error.strerror or error}", Exit.BAD_INPUT)
    except Exception:
        traceback.print_exc()
        return Exit.FAULT  # Python's own 1 would read as a negative answer


def main() -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # how CI cancels a job
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    status = run()
    gc.freeze()  # or Python would search all of Numba for cycles on its way out
    sys.exit(status)


def _fail(message: str, status: Exit) -> int:
    note(f"robustsat: {' '.join(message.splitlines())}")
    return status
