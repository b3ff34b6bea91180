"""Audits and single calls, against release 0.1, without the libraries' own `predict`."""

from collections.abc import Iterator
from dataclasses import replace

from benchmarks import single
from benchmarks.harness import ROW_BY_ROW, Bench, Result
from benchmarks.peers.release import against_release
from benchmarks.workloads import HAMMING, LINF, cases


def run(bench: Bench) -> Iterator[Result]:
    with against_release(bench) as contest:
        for case in cases(bench, LINF, "L∞: "):
            yield replace(contest(case, "audit", "linf"), group="audits")
        for case in cases(bench, HAMMING, "Hamming: "):
            yield replace(contest(case, "audit", "hamming"), group="audits")
        for case in cases(bench, single.WORKLOADS + single.FRAGILE, "certify: "):
            result = contest(case, "certify", "linf")
            assert result.seconds and result.peer_seconds
            extra = 1e6 * (result.seconds - result.peer_seconds) / len(case.X)
            note = f"{extra:+.0f} µs a call"
            yield replace(result, group=ROW_BY_ROW, calls=len(case.X), note=note)
