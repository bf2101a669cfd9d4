"""A process for each device. Lightning's own launcher would run the caller's whole script again
in each of them, and refuses to work in a notebook."""

import os
import pickle
import socket
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from queue import SimpleQueue
from subprocess import PIPE, Popen
from threading import Thread
from typing import Any

from nightmoves.core.errors import NightmovesError, UsageError
from nightmoves.core.parallel import ProgressCallback, get_cores_per_job
from nightmoves.nn.schedule import Hardware

MessageQueue = SimpleQueue[tuple[str, Any]]

_WORKER_VARIABLE = "NIGHTMOVES_WORKER"


def is_launched_externally(hardware: Hardware) -> bool:
    """Whether `srun` or `torchrun` has already started a process for each device."""
    if hardware.world_size == 1 or _WORKER_VARIABLE in os.environ:
        return False
    task_count = int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))
    if "LOCAL_RANK" not in os.environ and task_count not in (1, hardware.world_size):
        raise UsageError(
            f"srun has started {task_count} tasks for {hardware.world_size} devices; "
            f"pass it --ntasks-per-node={hardware.devices}"
        )
    return task_count > 1 or "LOCAL_RANK" in os.environ


def run_on_devices[Result](
    job: Callable[[ProgressCallback], Result], hardware: Hardware, progress: ProgressCallback
) -> list[Result]:
    """Run `job`, which must be picklable, in a new process for each local device.

    Local rank 0 reports to `progress`. If one fails, all are stopped.
    """
    with socket.create_server(("127.0.0.1", 0)) as probe_socket:
        port = probe_socket.getsockname()[1]
    defaults = {
        "MASTER_PORT": str(port),
        "OMP_NUM_THREADS": str(get_cores_per_job(hardware.devices)),
    }
    environment = {
        **defaults,
        **os.environ,
        "PYTHONPATH": os.pathsep.join(sys.path),
        _WORKER_VARIABLE: "1",
    }
    messages, results = MessageQueue(), list[Result]()
    with ExitStack() as stack:
        for rank in range(hardware.devices):
            command = [sys.executable, "-P", "-m", __name__]
            env = environment | {"LOCAL_RANK": str(rank)}
            worker = stack.enter_context(Popen(command, stdin=PIPE, stdout=PIPE, env=env))
            stack.callback(worker.kill)
            Thread(target=_relay_messages, args=(worker, job, messages), daemon=True).start()
        while len(results) < hardware.devices:
            message_type, value = messages.get()
            if message_type == "error":
                raise value
            if message_type == "progress":
                progress(*value)
            else:
                results.append(value)
    return results


def _relay_messages(worker: Popen[bytes], job: object, messages: MessageQueue) -> None:
    assert worker.stdin
    assert worker.stdout
    final_message = (
        "error",
        NightmovesError("a training process stopped; the same command resumes the run"),
    )
    try:
        with suppress(EOFError, OSError, ValueError):  # the worker exited or was killed
            pickle.dump(job, worker.stdin)
            worker.stdin.flush()
            while (message := pickle.load(worker.stdout))[0] == "progress":
                messages.put(message)
            if message[0] == "result":
                worker.wait()
            final_message = message
    finally:
        messages.put(final_message)


def _run_worker() -> None:
    channel = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # keep library output out of the message channel

    def send_progress(stage: str, done: int, total: int) -> None:
        if os.environ["LOCAL_RANK"] == "0":
            pickle.dump(("progress", (stage, done, total)), channel)

    try:
        pickle.dump(("result", pickle.load(sys.stdin.buffer)(send_progress)), channel)
    except (NightmovesError, OSError) as error:
        pickle.dump(("error", error), channel)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt, BrokenPipeError):  # the parent process reports the interrupt
        _run_worker()
