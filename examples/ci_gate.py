"""A gate for CI: the build fails unless enough of the test rows are proved robust.

In a real pipeline the model and the table already exist, and the step is the `audit` line alone.
"""

import csv
import shlex
import subprocess
import sys
from pathlib import Path

from sklearn.datasets import load_iris

THREAT = """\
linf = 0.1  # centimetres

[radii]
"petal width (cm)" = 0.05

[domain]
lower = 0
"""


def write_inputs() -> None:
    iris = load_iris()
    rows = [[*x, iris.target_names[y]] for x, y in zip(iris.data, iris.target, strict=True)]
    for name, part in {"train.csv": rows[::2], "test.csv": rows[1::2]}.items():
        with Path(name).open("w", newline="") as file:
            csv.writer(file).writerows([[*iris.feature_names, "species"], *part])
    Path("threat.toml").write_text(THREAT)


def robustsat(arguments: str) -> int:
    print(f"$ robustsat {arguments}", flush=True)
    return subprocess.run([sys.executable, "-m", "robustsat", *shlex.split(arguments)]).returncode


write_inputs()
sys.exit(
    robustsat(
        "train train.csv --label species --threat threat.toml --max-depth 2 --output model.json"
    )
    or robustsat(
        "audit model.json test.csv --label species --threat threat.toml "
        "--fail-under 0.85 --html report.html"
    )
)
