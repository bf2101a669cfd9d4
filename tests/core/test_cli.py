import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("line", "flag"), [("", "--version"), ("scan", "--json"), ("dataset check", "--overwrite")]
)
def test_help_shows_no_type_beside_a_flag(run_command, line, flag):
    result = run_command(*line.split(), "--help")
    assert flag in result.out
    assert "<bool>" not in result.out


def test_a_program_without_a_logging_config_sees_warnings():
    code = "from nightmoves.core.log import log_warning; log_warning('gate', 'no frames')"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("", "gate: no frames\n")
