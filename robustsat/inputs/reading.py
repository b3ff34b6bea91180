"""How a table is to be read."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reading:
    """What the user said about a table. None leaves the choice to the file."""

    label: str | None = None
    ignore: tuple[str, ...] = ()
    format: str | None = None
    header: bool | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    first_index: int | None = None
    absent: str | None = None
