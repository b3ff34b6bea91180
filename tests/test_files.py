import os

import pytest

import robustsat as rs
from robustsat.files import atomic_writer


def test_a_failed_write_keeps_the_old_file_and_leaves_no_other(tmp_path):
    (path := tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_writer(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_an_error_names_the_path_that_was_given(tmp_path):
    with pytest.raises(FileNotFoundError) as raised:
        rs.Dictator(0, n=1).save(tmp_path / "absent" / "h.json")
    assert raised.value.filename == str(tmp_path / "absent" / "h.json")


@pytest.mark.parametrize("make", ["mkdir", "mkfifo"])
def test_only_a_regular_file_is_replaced(tmp_path, make):
    getattr(os, make)(tmp_path / "out")
    with pytest.raises(rs.InputError, match="not a regular file"):
        rs.Dictator(0, n=1).save(tmp_path / "out")
    assert not (tmp_path / "out").is_file()
