"""A growing CNF formula."""

from collections.abc import Callable

from robustsat.errors import LimitExceeded

MAX_CLAUSES = 10_000_000

Clause = list[int]
Tick = Callable[[], None]  # called often during long work, which it may end by raising


def carry_on() -> None:
    """The tick of work without a deadline."""


class Clauses:
    """Lists of DIMACS literals over the variables 1 to `top`."""

    def __init__(self, tick: Tick = carry_on) -> None:
        self.rows: list[Clause] = []
        self.top = 0
        self.add = self.rows.append
        self._tick = tick

    def variable(self) -> int:
        self.top += 1
        return self.top

    def checkpoint(self) -> None:
        """Stop here if time or space has run out."""
        self._tick()
        if len(self.rows) > MAX_CLAUSES:
            raise LimitExceeded(f"this question needs more than {MAX_CLAUSES:,} clauses")


def dimacs_text(clauses: Clauses) -> str:
    lines = (" ".join(map(str, [*clause, 0])) for clause in clauses.rows)
    return "\n".join([f"p cnf {clauses.top} {len(clauses.rows)}", *lines, ""])
