"""The HIGGS model and points of Chen et al., "Robustness Verification of Tree-based Models"."""

import gzip
import json
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_svmlight_file


class DumpedBooster:
    """A binary model in XGBoost's JSON dump, which XGBoost cannot read back."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.trees = json.loads(gzip.decompress(path.read_bytes()))

    @staticmethod
    def branches(node: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Where a value below the split goes, and where the others go."""
        children = {child["nodeid"]: child for child in node["children"]}
        return children[node["yes"]], children[node["no"]]

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.array([int(self._margin(x) > 0) for x in X.astype(np.float32)])

    def _margin(self, x: np.ndarray) -> np.float32:
        margin = np.float32(0)
        for node in self.trees:
            while "leaf" not in node:
                below, rest = self.branches(node)
                node = below if x[node["split"]] < np.float32(node["split_condition"]) else rest
            margin += np.float32(node["leaf"])
        return margin


def read_higgs(data: Path) -> tuple[DumpedBooster, np.ndarray, np.ndarray]:
    folder = data / "chen2019"
    X, y = load_svmlight_file(folder / "ori_higgs0", zero_based=True)
    return DumpedBooster(folder / "higgs_robust.0050.json.gz"), X.toarray(), y.astype(int)
