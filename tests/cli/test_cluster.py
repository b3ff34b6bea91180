import os
import signal
from pathlib import Path

import numpy as np
import pytest

import robustsat as rs
from robustsat.verify import Auditor

distributed = pytest.importorskip("distributed")
SPEC = 'model = "h.json"\ndata.path = "few.npy"\n[[check]]\nhamming = 1\nat_least = 0.1'


def test_a_cluster_that_loses_a_worker_gives_the_same_verdicts(command, monkeypatch):
    rs.Formula("x0 & x1 & x2 | x3 & x4 & ~x5 & x6", n=12).save("h.json")
    np.save("bits.npy", np.random.default_rng(0).integers(0, 2, (3000, 12)))
    line = "audit h.json bits.npy --hamming 1 --json -"
    alone, stream, killed = command(line).json, Auditor.stream, []

    def with_a_death(auditor, X, y):
        for number, batch in enumerate(stream(auditor, X, y)):
            if number == 3:
                os.kill(victim.pid, signal.SIGKILL)
                killed.append(victim)
            yield batch

    monkeypatch.setattr(Auditor, "stream", with_a_death)
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0",
        local_directory="workers",
    ) as cluster:  # fmt: skip
        victim = cluster.workers[0]
        together = command(line, "--scheduler", cluster.scheduler_address).json
        tasks = cluster.scheduler.n_tasks
        assert tasks > 4
        monkeypatch.setattr(Auditor, "stream", stream)
        np.save("few.npy", np.load("bits.npy")[:40])
        Path("spec.toml").write_text(SPEC)
        signed = command("verify spec.toml --output out --scheduler", cluster.scheduler_address)
        assert signed.status == 0 and cluster.scheduler.n_tasks > tasks
    assert command("check out --spec spec.toml").status == 0
    assert killed and 0 < alone["robust"] < 3000
    assert [r["verdict"] for r in together["results"]] == [r["verdict"] for r in alone["results"]]
