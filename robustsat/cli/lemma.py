"""`robustsat lemma`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from robustsat.cli import options
from robustsat.cli.outputs import STANDARD_OUTPUT, check_outputs, write_json
from robustsat.cli.terminal import Exit, say

_COUNT = click.IntRange(min=1)


@click.command(short_help="Check a statement of the theory on small cases.")
@click.argument("claim", metavar="[ID]", required=False)
@click.option("--n", type=_COUNT, metavar="N", help="Check every size up to N.")
@click.option("--as-printed", is_flag=True, help="Check the paper's form, not the repaired one.")
@click.option("--seed", type=click.IntRange(min=0), default=0, metavar="S", help="For sampling.")
@click.option("--budget", type=_COUNT, metavar="COUNT",
              help="Exhaust each size that has at most COUNT instances.")  # fmt: skip
@click.option("--samples", type=_COUNT, metavar="COUNT",
              help="Draw COUNT instances from each size that is not exhausted.")  # fmt: skip
@click.option("--solver/--no-solver", default=None,
              help="Try the SAT solver at every size, or at none.")  # fmt: skip
@click.option("--timeout", type=float, metavar="SECONDS", help="For the solver, at each size.")
@options.json_output
def lemma(claim: str | None, json_path: Path | None, **settings: Any) -> int:
    """Check the statement ID of "On the Hardness of Robust Classification", or list them all.

    It "holds" if every instance was covered, and is "unrefuted" if some size was only sampled.
    The exit status is 1 if it is refuted, or if no instance met the hypothesis of one of its parts.
    A conjecture of your own is a Python function: see `robustsat.theory.claim`.

    \b
      robustsat lemma lemma-17 --n 3
      robustsat lemma proposition-33 --as-printed
    """
    from robustsat.theory import STATEMENTS, check_claim

    check_outputs([json_path], [])
    data: Any
    if claim is None:
        listed = STATEMENTS.values()
        data = [{"claim": s.id, "standing": str(s.standing), "summary": s.summary} for s in listed]
        lines, status = [f"{s.id:23} {s.standing:19} {s.summary}" for s in listed], Exit.SUCCESS
    else:
        report = check_claim(claim, **settings)
        data, lines = report.to_json(), str(report).splitlines()
        status = Exit.SUCCESS if report else Exit.NEGATIVE
    if json_path:
        write_json(json_path, data)
    for line in lines:
        say(line, err=json_path == STANDARD_OUTPUT)
    return status
