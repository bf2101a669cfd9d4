import threading

import pytest

from nightmoves.core.parallel import map_in_order, raise_if_cancelled


def test_leaving_a_map_stops_its_running_jobs():
    def job(item):
        for _ in range(3000 * item):
            threading.Event().wait(0.01)
            raise_if_cancelled()
        finished.append(item)

    finished = []
    results = map_in_order(job, range(100), workers=2)
    next(results)
    results.close()
    assert finished == [0]


def test_a_map_keeps_order_and_passes_errors_on():
    assert list(map_in_order(str, range(50), workers=3)) == list(map(str, range(50)))
    with pytest.raises(ZeroDivisionError):
        list(map_in_order(lambda n: 1 / n, [1, 0], workers=2))
