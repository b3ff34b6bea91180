"""`robustsat verify`."""

from __future__ import annotations

from pathlib import Path

import click

from robustsat.cli import options
from robustsat.cli.terminal import EXIT_BY_RESULT, Exit, note, progress, say
from robustsat.signoff.folder import REPORT
from robustsat.signoff.plan import Plan
from robustsat.signoff.run import run_plan


@click.command(short_help="Run the checks of a spec, and write a report and evidence.")
@click.argument("spec", type=options.FILE)
@click.option("--output", type=options.FOLDER, metavar="DIR",
              help="The folder to write.  [default: SPEC without its suffix]")  # fmt: skip
@options.allow_pickle
@options.workers
def verify(spec: Path, output: Path | None, allow_pickle: bool, effort: options.Solving) -> int:
    """Run the checks that SPEC states. `robustsat init` writes a first one.

    The exit status is 0 if all pass, 1 if any fails, 2 for bad input, and 3 if only time limits
    stand in the way. A run that was cut short goes on where it stopped.

    \b
      robustsat verify signoff.toml --output signoff
    """
    output = output or spec.with_suffix("")
    if output == Path("-"):
        raise click.BadParameter("expected a folder.", param_hint="--output")
    plan = Plan(spec, allow_pickle, trusts_spec=True)
    try:
        with effort.workers() as workers:
            signed = run_plan(plan, output, progress, **workers)
    except KeyboardInterrupt:
        note("robustsat: the checks were interrupted; the same command continues them")
        return Exit.INTERRUPTED
    for line in signed.lines():
        say(line)
    say(f"The report is {output / REPORT}")
    return EXIT_BY_RESULT[signed.result]
