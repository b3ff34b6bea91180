"""Results go to standard output, and everything else to standard error."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import TextIO

import click

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class Exit(IntEnum):
    SUCCESS = 0
    NEGATIVE = 1
    BAD_INPUT = 2
    OUT_OF_TIME = 3
    FAULT = 70
    INTERRUPTED = 130


EXIT_BY_RESULT = {"passed": Exit.SUCCESS, "failed": Exit.NEGATIVE, "undecided": Exit.OUT_OF_TIME}


def say(line: str = "", err: bool = False) -> None:
    with unless_closed(sys.stderr if err else sys.stdout):
        click.echo(harmless(line), err=err)


def harmless(line: str) -> str:
    """A name from a file cannot add lines or steer the terminal."""
    return _CONTROL_CHARACTERS.sub(lambda found: repr(found[0])[1:-1], line)


def note(line: str) -> None:
    say(line, err=True)


@contextmanager
def unless_closed(stream: TextIO) -> Iterator[None]:
    """A reader that stops early, as `head` does, must not change the exit status."""
    try:
        yield
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # for the flush at exit


@contextmanager
def progress(label: str, count: Callable[[], int] | None) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with each number of finished rows. Only a terminal gets a bar."""
    if count is None or not sys.stderr.isatty():
        yield lambda finished: None
        return
    with click.progressbar(length=count(), label=label, show_pos=True, file=sys.stderr) as bar:
        yield bar.update
