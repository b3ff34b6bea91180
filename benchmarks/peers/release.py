"""Release 0.1 and this checkout, each in a process of its own."""

import math
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.harness import Bench, Result, Timed
from benchmarks.published import DumpedBooster
from benchmarks.workloads import Case

COMMIT, NAME = "236b1a2", "release 0.1"
CHECKOUT = Path(__file__).parents[2]
LIMIT = 1.0

Contest = Callable[[Case, str, str], Result]


@contextmanager
def against_release(bench: Bench) -> Iterator[Contest]:
    """A function of a case, a question and a norm. The answers of both sides must agree."""
    with _server(CHECKOUT) as ours, _server(_unpacked_release()) as theirs:

        def contest(case: Case, question: str, norm: str) -> Result:
            source, options = case.fitted.estimator, {}
            if isinstance(source, DumpedBooster):
                source, options = source.path, {"base_margin": 0.0}
            job = {"source": source, "options": options, "X": case.X, "y": case.y}
            job |= {"question": question, "norm": norm, "radius": case.radius, "timeout": LIMIT}
            job |= {"cpu_time": bench.cpu_time, "repeats": 1 if bench.quick else 7}
            new, old = ours(job), theirs(job)
            for row, answers in enumerate(zip(new.value, old.value, strict=True)):
                if answers[0] != answers[1] and not any(map(_unsolved, answers, [question] * 2)):
                    raise AssertionError(f"row {row} of {case.name} has the answers {answers}")
            unsolved = [sum(_unsolved(a, question) for a in side.value) for side in (new, old)]
            return Result(
                case.name, new.seconds, NAME, old.seconds, len(case.X), *unsolved, rival=False
            )

        yield contest


def _unsolved(answer: Any, question: str) -> int:
    """Each end of a range counts."""
    if question == "radius":
        return answer[0] != answer[1]
    return sum(map(math.isinf, answer)) if question == "range" else answer == "unknown"


def _unpacked_release() -> Path:
    """It stays in the build folder, with the kernels that it has compiled."""
    folder = CHECKOUT / "build" / COMMIT
    if not (folder / "robustsat").is_dir():
        archive = subprocess.check_output(["git", "archive", COMMIT, "robustsat"], cwd=CHECKOUT)
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return folder


@contextmanager
def _server(folder: Path) -> Iterator[Callable[[dict[str, Any]], Timed[list[Any]]]]:
    command = [sys.executable, "-P", Path(__file__).with_name("release_server.py")]
    environment = os.environ | {"PYTHONPATH": str(folder), "OMP_NUM_THREADS": "1"}
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, **pipes) as server:

        def ask(job: dict[str, Any] | None) -> Any:
            pickle.dump(job, server.stdin)
            server.stdin.flush()
            return job and Timed(*pickle.load(server.stdout))

        try:
            yield ask
        finally:
            ask(None)
