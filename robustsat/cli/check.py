"""`robustsat check`."""

from __future__ import annotations

from pathlib import Path

import click

from robustsat.cli import options
from robustsat.cli.terminal import EXIT_BY_RESULT, Exit, progress, say
from robustsat.errors import InputError, InvalidProof


@click.command(short_help="Check the folder of a sign-off, or proofs.")
@click.argument("paths", metavar="DIR|PROOF...", nargs=-1, required=True,
                type=click.Path(exists=True, path_type=Path))  # fmt: skip
@click.option("--spec", type=options.FILE, metavar="SPEC",
              help="The spec that DIR was written from.")  # fmt: skip
@click.option("--model", "model_path", type=options.MODEL, metavar="MODEL",
              help="The model that the proofs are about.")  # fmt: skip
@click.option("--max-mib", type=click.IntRange(min=1), metavar="N",
              help="Accept proofs of up to N MiB uncompressed, rather than 64.")  # fmt: skip
@options.proved_models
def check(
    paths: tuple[Path, ...], spec: Path | None, max_mib: int | None, models: options.Models
) -> int:
    """Check evidence, trusting neither engine.

    With --spec, recompute every figure and gate of the folder that `robustsat verify` wrote. The
    exit status is 1 for any mismatch or failed gate, and 3 if a check is undecided.

    With --model, check each PROOF and print what it proves. A folder stands for all the proofs in
    it. The exit status is 1 if any is invalid.

    \b
      robustsat check signoff --spec signoff.toml
      robustsat check proofs/ --model model.json
    """
    from robustsat.proofs.checker import MAX_PROOF_BYTES

    max_bytes = max_mib * 2**20 if max_mib else MAX_PROOF_BYTES
    if spec is None and models.model_path is None:
        raise InputError("expected --spec for the folder of a sign-off, or --model for proofs")
    if spec is None:
        return _check_proofs(paths, models, max_bytes)
    if len(paths) > 1 or models != options.Models(None, models.allow_pickle):  # type: ignore[arg-type]
        raise InputError(
            "got more than --spec and one folder; the spec states the model and its options"
        )
    return _check_sign_off(paths[0], spec, models.allow_pickle, max_bytes)


def _check_sign_off(folder: Path, spec: Path, allow_pickle: bool, max_bytes: int) -> int:
    from robustsat.signoff.check import check_folder

    try:
        signed = check_folder(folder, spec, allow_pickle, max_bytes, progress)
    except InvalidProof as reason:
        say(f"{folder}: invalid: {reason}")
        return Exit.NEGATIVE
    for line in signed.lines():
        say(line)
    say(f"{folder}: the evidence bears out every figure and gate")
    return EXIT_BY_RESULT[signed.result]


def _check_proofs(paths: tuple[Path, ...], models: options.Models, max_bytes: int) -> int:
    from robustsat.proofs.checker import check_proof

    files = [file for path in paths for file in (_proofs_in(path) if path.is_dir() else [path])]
    invalid = 0
    for file in files:
        try:
            claim = check_proof(file, models.model, models.target, max_bytes=max_bytes)
        except InvalidProof as reason:
            say(f"{file}: invalid: {reason}")
            invalid += 1
        else:
            say(f"{file}: valid: {claim}")
    if len(files) > 1:
        say(f"{len(files) - invalid:,} of {len(files):,} proofs are valid")
    return Exit.NEGATIVE if invalid else Exit.SUCCESS


def _proofs_in(folder: Path) -> list[Path]:
    if (folder / "results.json").exists() and (folder / "evidence").is_dir():
        raise InputError(
            f"{folder} is the folder of a sign-off; expected --spec in place of --model"
        )
    files = [*folder.glob("*.json"), *folder.glob("*.json.gz")]
    if not files:
        raise InputError(f"{folder} holds no proofs; expected .json or .json.gz files")
    return sorted(files, key=lambda file: (len(file.name), file.name))
