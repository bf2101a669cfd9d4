import os
import time

import pytest

from nightmoves.core.errors import NightmovesError, UsageError
from nightmoves.core.parallel import ignore_progress
from nightmoves.nn.launcher import run_on_devices
from nightmoves.nn.schedule import Hardware


class PickledJob:
    """Pickles as its source, because the workers cannot import a test."""

    def __init__(self, expression):
        self.source = f"lambda _: {expression} if getenv('LOCAL_RANK') == '1' else sleep(600)"

    def __reduce__(self):
        names = {"getenv": os.getenv, "sleep": time.sleep, "exit": os._exit, "Error": UsageError}
        return eval, (self.source, names)


@pytest.mark.parametrize(
    ("expression", "message"),
    [("exit(9)", "process stopped"), ("(_ for _ in ()).throw(Error('diverged'))", "diverged")],
)
def test_one_failing_process_stops_them_all(expression, message):
    with pytest.raises(NightmovesError, match=message):
        run_on_devices(PickledJob(expression), Hardware(devices=2), ignore_progress)
