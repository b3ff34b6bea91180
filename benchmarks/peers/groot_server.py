"""Run by groot-trees' own interpreter: fit a tree for each line of JSON, and answer in one."""

import json
import sys
import time

import numpy as np
from groot.model import GrootTreeClassifier


def nested(node):
    if node.is_leaf():
        return node.value.tolist()
    children = [nested(node.left_child), nested(node.right_child)]
    return {"feature": int(node.feature), "threshold": node.threshold, "children": children}


for line in sys.stdin:
    job = json.loads(line)
    X, y = np.array(job["X"]), np.array(job["y"])
    clock, times = time.process_time if job["cpu_time"] else time.perf_counter, []
    for _ in range(job["runs"]):
        start = clock()
        model = GrootTreeClassifier(**job["parameters"]).fit(X, y)
        times.append(clock() - start)
    print(json.dumps({"seconds": min(times), "tree": nested(model.root_)}), flush=True)
