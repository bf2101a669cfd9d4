"""A live MJPEG camera on the loopback address."""

import threading
import time
from contextlib import contextmanager

import cv2
from flashes import draw_flash
from servers import run_http_server

_FRAME_INTERVAL_SECONDS = 0.07


@contextmanager
def run_mjpeg_camera():
    """Set the server's `image` to change what it shows. Clear `is_sending` to make it stall."""

    def respond(request):
        request.begin(Content_Type="multipart/x-mixed-replace;boundary=frame")
        while not closed.is_set():
            if server.is_sending.wait(0.05):
                jpeg = cv2.imencode(".jpg", server.image)[1].tobytes()
                header = (
                    f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                )
                request.wfile.write(header.encode() + jpeg + b"\r\n")
                server.frame_count += 1
                time.sleep(_FRAME_INTERVAL_SECONDS)

    closed = threading.Event()
    with run_http_server(respond) as server:
        server.image, server.is_sending, server.frame_count = draw_flash(), threading.Event(), 0
        server.is_sending.set()
        try:
            yield server
        finally:
            closed.set()
