import csv
import io
import json
from contextlib import closing

import numpy as np
import pytest

from robustsat.cli import outputs
from robustsat.cli.results import Points, Results, Words

WORDS = ("first", "second", "third")


def test_a_draft_comes_out_whole_from_few_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr(outputs, "LEAST_PIECE_BYTES", 10)
    parts = [b"%d," % number for number in range(50_000)]
    with closing(outputs.Draft(tmp_path / "out")) as draft:
        for part in parts:
            draft.write(memoryview(part))
        assert not list(tmp_path.iterdir())
        assert 10 < len(draft._pieces) < 70
        draft.move_to(whole := io.BytesIO())
        assert all(piece.closed for piece in draft._pieces)
    assert whole.getvalue() == b"".join(parts)


@pytest.mark.parametrize("dtype", [float, object])
@pytest.mark.parametrize("share", [0, 0.4, 1])
@pytest.mark.parametrize("names", [["a"], ["a", "b", "c"]])
def test_rows_are_written_as_the_standard_library_reads_them(tmp_path, names, share, dtype):
    rng, expected = np.random.default_rng(0), []
    with closing(Results(tmp_path / "out.json", tmp_path / "out.csv", names)) as results:
        for count in (1, 9, 30):
            codes, others = rng.integers(0, 3, (2, count))
            rows, present = len(expected) + np.arange(count), rng.random(count) < share
            points = rng.normal(size=(count, len(names))).astype(dtype)
            words = {"one": Words(WORDS, codes), "two": Words(WORDS, others)}
            results.add({"row": rows, **words, "at": Points(points[present], present)})
            expected += [
                [row, WORDS[code], WORDS[other], point.tolist() if shown else None]
                for row, code, other, point, shown in zip(
                    rows.tolist(), codes, others, points, present, strict=True
                )
            ]
        results.finish({"rows": 40})
    written = json.loads((tmp_path / "out.json").read_text())["results"]
    assert written == [dict(zip(["row", "one", "two", "at"], e, strict=True)) for e in expected]
    _, *lines = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    read = [[int(a), b, c, [float(x) for x in rest if x] or None] for a, b, c, *rest in lines]
    assert (read, set(map(len, lines))) == (expected, {3 + len(names)})
