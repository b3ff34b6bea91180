"""A property as options or a file state it, before its names are matched to a model's."""

from __future__ import annotations

from typing import Any, NamedTuple

from robustsat.errors import InputError
from robustsat.inputs.models import Models
from robustsat.inputs.threat_file import matcher
from robustsat.spec.dtypes import RowType
from robustsat.spec.properties import (
    Agrees,
    Decreasing,
    Increasing,
    Independent,
    Predicts,
    Property,
)

# Each property's option, its class, and the other options that it takes.
PROPERTIES: dict[str, tuple[Any, tuple[str, ...]]] = {
    "--increasing": (Increasing, ("--tolerance", "--score-of")),
    "--decreasing": (Decreasing, ("--tolerance", "--score-of")),
    "--independent-of": (Independent, ("--tolerance", "--between", "--score-of")),
    "--agrees-with": (Agrees, ("--tolerance", "--score-of")),
    "--predicts": (Predicts, ()),
}
DETAILS = {"--tolerance": "tolerance", "--between": "between", "--score-of": "label"}


class StatedProperty(NamedTuple):
    option: str
    subject: Any  # features, a label's text, or the path of the other model
    details: dict[str, Any]  # by option

    @classmethod
    def among(cls, options: dict[str, Any]) -> StatedProperty:
        """The one property that is given. An option that it would ignore is an error."""
        given = {option: value for option, value in options.items() if value not in (None, ())}
        if len(chosen := [option for option in PROPERTIES if option in given]) != 1:
            got = " and ".join(chosen) or "no property"
            raise InputError(f"got {got}; expected one of {', '.join(PROPERTIES)}")
        subject = given.pop(option := chosen[0])
        for detail in given:
            if detail not in PROPERTIES[option][1]:
                takers = " or ".join(name for name, (_, own) in PROPERTIES.items() if detail in own)
                raise InputError(f"got {detail} with {option}; expected it with {takers}")
        return cls(option, subject, given)

    def property(self, models: Models, dtype: RowType, names: list[str], by_name: bool) -> Property:
        option, subject, details = self
        if models.target is not None:
            subject = models.target.for_rows(dtype)
        elif option == "--predicts":
            subject = models.label(subject, option)
        else:
            subject = list(map(matcher(names, by_name, option), subject))
        keywords = {DETAILS[detail]: value for detail, value in details.items()}
        if "label" in keywords:
            keywords["label"] = models.label(keywords["label"], "--score-of")
        return PROPERTIES[option][0](subject, **keywords)
