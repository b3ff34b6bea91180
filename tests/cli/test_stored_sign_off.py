"""A folder that release 0.2.0 wrote still checks. Its table is made up.

The checker renders the report again, so a change to its words or its style breaks every folder that
users hold, and needs a new version of the format beside this one. The folder was written by:

    robustsat verify tests/cli/fixtures/sign-off-1/signoff.toml
"""

from pathlib import Path

import robustsat as rs

STORED = Path(__file__).parent / "fixtures" / "sign-off-1"


def test_a_folder_of_version_1_still_checks():
    signed = rs.check_sign_off(STORED / "signoff", STORED / "signoff.toml")
    assert signed.provenance.versions["robustsat"] == "0.2.0"
    results = [check.result for check in signed.checks]
    assert results == ["passed", "failed", "passed", "passed", "failed"]
