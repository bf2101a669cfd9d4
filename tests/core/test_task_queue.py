import threading
import weakref
from functools import partial

from nightmoves.core.task_queue import TaskQueue

TIMEOUT = 60


def test_a_task_replaces_a_waiting_one_with_its_key_and_keeps_the_position():
    results, queue = [], TaskQueue("queue", 3)
    for value, key in ((1, "a"), (2, None), (3, None), (4, "a")):
        queue.submit(partial(results.append, value), key)
    with queue:
        pass
    assert results == [4, 2, 3]


def test_a_full_queue_and_a_failing_task_drop_only_that_task(caplog):
    results, queue = [], TaskQueue("queue", 2)
    for task in (lambda: 1 / 0, partial(results.append, 1), partial(results.append, 2)):
        queue.submit(task)
    with queue:
        pass
    assert results == [1]
    assert "max_size=2" in caplog.messages[0]
    assert "ZeroDivisionError" in caplog.messages[1]


def test_a_retried_task_blocks_later_ones_and_warns_once(caplog):
    def write():
        results.append("write")
        if len(results) < 3:
            raise OSError("disk full")

    results, finished = [], threading.Event()
    with TaskQueue("queue", 9, retry_on=(OSError,)) as queue:
        queue.submit(write)
        queue.submit(lambda: (results.append("next"), finished.set()))
        assert finished.wait(TIMEOUT)
    assert results == ["write"] * 3 + ["next"]
    assert ["disk full" in message for message in caplog.messages] == [True]


def test_closing_ends_the_retries_and_counts_the_dropped_tasks(caplog):
    queue = TaskQueue("queue", 9, drain_timeout=None, retry_on=(ZeroDivisionError,))
    for _ in range(3):
        queue.submit(lambda: 1 / 0)
    with queue:
        pass
    assert "dropped 3 tasks" in caplog.messages[-1]


def test_scheduled_tasks_run_by_due_time_after_submitted_ones():
    results, finished, queue = [], threading.Event(), TaskQueue("queue", 9)
    queue.schedule(partial(results.append, "not due"), 3600)
    queue.schedule(partial(results.append, "due"), 0)
    queue.schedule(finished.set, 0.05)
    queue.submit(partial(results.append, "submitted"))
    with queue:
        assert finished.wait(TIMEOUT)
    assert results == ["submitted", "due"]


def test_draining_drops_the_tasks_behind_a_slow_one():
    started, release, queue = threading.Event(), threading.Event(), TaskQueue("queue", 9)
    queue.submit(lambda: (started.set(), release.wait(TIMEOUT)))
    queue.submit(print)
    queue.start()
    assert started.wait(TIMEOUT)
    queue.close()
    assert queue.drain(0) == 1
    release.set()


def test_an_idle_queue_holds_no_reference_to_its_last_task():
    released, task = threading.Event(), partial(int)
    weakref.finalize(task, released.set)
    with TaskQueue("queue", 9) as queue:
        queue.submit(task)
        del task
        assert released.wait(TIMEOUT)
