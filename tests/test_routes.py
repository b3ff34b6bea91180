"""A false "robust" is the worst fault, so the places that can conclude it are counted."""

import ast
import re
from pathlib import Path

import pytest

import robustsat as rs

PACKAGE = Path(rs.__file__).parent
CONCLUDING = [
    "engines/sat/engine.py: SatEngine._solve_each",
    "engines/sat/incremental.py: Incremental._ask",
    "engines/sat/incremental.py: Incremental.solve",
    "engines/search/decision.py: Decision.run",
    "verify/dispatch.py: EachSide.solve",
]


def uses_of_robust(node, scope=()):
    """The function of each use of ROBUST but in a comparison or as a key, which only read it."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        scope = (*scope, node.name)
    for child in ast.iter_child_nodes(node):
        if not names_robust(child):
            yield from uses_of_robust(child, scope)
        elif not only_reads(node, child):
            yield ".".join(scope)


def names_robust(node):
    match node:
        case ast.Name("ROBUST", ast.Load()) | ast.Attribute(attr="ROBUST", ctx=ast.Load()):
            return True
    return isinstance(node, ast.alias) and node.name == "ROBUST" and bool(node.asname)


def only_reads(parent, child):
    if isinstance(parent, ast.Dict):
        return child in parent.keys
    return isinstance(parent, ast.Compare) or getattr(parent, "slice", None) is child


def test_no_new_place_gives_the_robust_status():
    found = [
        f"{path.relative_to(PACKAGE).as_posix()}: {function}"
        for path in PACKAGE.rglob("*.py")
        if "ROBUST" in (text := path.read_text("utf-8"))
        for function in uses_of_robust(ast.parse(text))
    ]
    validates = "jobs/journal.py: "  # one use lists the statuses that a stored entry may have
    assert sorted(each for each in found if not each.startswith(validates)) == CONCLUDING
    assert len(found) == len(CONCLUDING) + 1


def test_the_architecture_names_each_place():
    manual = (Path(__file__).parent.parent / "docs" / "architecture.md").read_text("utf-8")
    named = re.findall(r"^\| `(\w+\.\w+)`, in ", manual, re.MULTILINE)
    assert sorted(named) == sorted(place.split(": ")[1] for place in CONCLUDING)


@pytest.mark.parametrize(
    ("line", "count"),
    [
        ("status[rows] = ROBUST", 1),
        ("return np.where(status == ROBUST, Status.ROBUST, UNKNOWN)", 1),
        ("return {0: Verdict.ROBUST}", 1),
        ("from robustsat.engines.interface import ROBUST as SAFE", 1),
        ("return counts[ROBUST], {ROBUST: 0}, status != ROBUST", 0),
    ],
)
def test_each_way_to_give_the_status_is_seen(line, count):
    assert list(uses_of_robust(ast.parse(f"def route(): {line}"))) == ["route"] * count
