"""Cameras and other servers for tests, all on the loopback address."""

import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


def wait_until(condition, timeout=90):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"Condition not met within timeout={timeout} s.")
        time.sleep(0.01)
    return result


def get_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def run_http_server(respond, tls=None):
    """Calls `respond(request)` for every GET and POST. `server.calls` counts them."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.calls += 1
            respond(self)

        do_POST = do_GET

        def begin(self, status=200, **headers):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name.replace("_", "-"), str(value))
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.calls, server.handle_error = 0, lambda *_: None
        server.host = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def run_server_process(program, *arguments, port, cwd):
    """A server program, once it listens on `port`. Without the program, the test is skipped."""

    def is_listening():
        assert process.poll() is None, (cwd / f"{program}.log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    with (
        (cwd / f"{program}.log").open("w") as log,
        subprocess.Popen([program, *arguments], cwd=cwd, stdout=log, stderr=log) as process,
    ):
        try:
            wait_until(is_listening)
            yield process
        finally:
            process.kill()
