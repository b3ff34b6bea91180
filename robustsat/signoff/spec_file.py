"""The TOML file that states a model's checks. Nothing is loaded here."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from robustsat.errors import InputError, abbreviate
from robustsat.inputs.threat_file import DOMAIN_KEYS, read_toml, refuse_unknown
from robustsat.signoff import keys
from robustsat.signoff.keys import naming, typed
from robustsat.spec.threats import NORMS

MAX_CHECKS = 1000


class StatedCheck(NamedTuple):
    number: int  # from 1
    values: dict[str, Any]  # by key, with what it inherits from the top of the file

    @property
    def place(self) -> str:
        return f"check {self.number}"

    @property
    def is_audit(self) -> bool:
        return self.values.keys().isdisjoint(keys.SUBJECTS)


class Spec(NamedTuple):
    top: dict[str, Any]
    data: dict[str, Any]  # empty if there is no table
    checks: list[StatedCheck]


def read_spec(path: Path) -> Spec:
    try:
        document = read_toml(path)
    except (ValueError, RecursionError) as error:
        raise InputError(f"is not a TOML file: {error}") from error
    top = typed(document, keys.TOP)
    if "model" not in top:
        raise InputError("has no key 'model'; expected the path of the model's file")
    if not 0 < len(tables := top.get("check", [])) <= MAX_CHECKS:
        raise InputError(f"has {len(tables)} [[check]] tables; expected 1 to {MAX_CHECKS:,}")
    with naming("[data]"):
        data = typed(top.get("data", {}), keys.DATA)
        if "data" in top and "path" not in data:
            raise InputError("has no key 'path'; expected the path of the table")
    with naming("[domain]"):
        refuse_unknown(top.get("domain", {}), DOMAIN_KEYS)
    checks = [_check(number, table, top) for number, table in enumerate(tables, 1)]
    names = Counter(check.values.get("name") for check in checks)
    for check in checks:
        if (name := check.values.get("name")) and names[name] > 1:
            raise InputError(f"{check.place}: name: got {name!r:.60} twice; expected one for each")
        if check.is_audit and not data:
            raise InputError(f"{check.place} is an audit; expected a table of rows under [data]")
    return Spec(top, data, checks)


def _check(number: int, table: dict[str, Any], top: dict[str, Any]) -> StatedCheck:
    check = StatedCheck(number, table)
    kinds = keys.AUDIT if check.is_audit else keys.PROPERTY
    with naming(check.place):
        refuse_unknown(table, keys.AUDIT | keys.PROPERTY)
        if table.keys().isdisjoint([*NORMS, "radii", *keys.SUBJECTS]):
            raise InputError(
                f"got neither a ball nor a property; expected one of the keys "
                f"{abbreviate([*NORMS, 'radii', *keys.SUBJECTS])}"
            )
        for key in [key for key in table if key not in kinds][:1]:
            ours, theirs = ("an audit", "a property")[:: 1 if check.is_audit else -1]
            raise InputError(f"got the key {key!r} in {ours}; expected it only in {theirs}")
        values = typed(table, kinds)
    domain = dict(top.get("domain", {}))
    if not check.is_audit:
        domain.pop("frozen", None)  # it limits an attacker, and a property has none
    inherited = {key: top[key] for key in ("timeout", "engine") if key in top}
    return StatedCheck(number, inherited | values | {"domain": domain | values.get("domain", {})})
