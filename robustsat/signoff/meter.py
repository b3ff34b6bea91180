"""How a sign-off shows its progress."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from robustsat.verify.progress import Progress

# Takes a label and a count of the rows, and gives a function to call as rows finish.
Meter = Callable[[str, Callable[[], int]], AbstractContextManager[Callable[[int], None]]]


@contextmanager
def library_meter(label: str, count: Callable[[], int]) -> Iterator[Callable[[int], None]]:
    with Progress(count()) as progress:

        def advance(rows: int) -> None:
            progress.done += rows
            progress.pulse()

        yield advance
