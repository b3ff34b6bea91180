"""Settings for the tests and for the examples in docs and docstrings."""

import gc
import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

# The models are tiny, and the spinning threads of parallel test workers would starve each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# A shell's background jobs ignore Ctrl-C, and the tests that press it would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _doctests_write_to_a_scratch_folder(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))


@pytest.fixture
def interruptible():
    """Python drops a Ctrl-C that lands in a finalizer, and earlier tests leave many to be run."""
    gc.disable()
    yield
    gc.enable()


@pytest.fixture(scope="session")
def shared():
    """The optional folder of reference data beside the checkout."""
    folder = Path(__file__).resolve().parent.parent / "shared"
    if not folder.is_dir():
        pytest.skip("needs the reference data folder")
    return folder
