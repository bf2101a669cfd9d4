"""Opening a URL or a camera device."""

import os
import re
import sys
from collections.abc import Iterator
from urllib.parse import quote

import av
import certifi
from av.container import InputContainer

from nightmoves.core.errors import MediaError
from nightmoves.video.source import CAMERA_PREFIX, VideoSource

OPEN_TIMEOUT_SECONDS = 10.0
READ_TIMEOUT_SECONDS = 5.0
_PLAYLIST_FORMATS = ("hls", "dash", "sdp")
_ENDLESS_MJPEG_BYTES = 999_999_999  # some cameras announce a length that they never reach
_MACOS_FRAME_RATES = (30, 25, 15, 60)
_HOST_AND_PORT = r"(?:[\w.-]+|\[[^\]]+\])(?::\d+)?(?:[/?]|$)"
_VALID_AUTHORITY = re.compile(rf"(?:[^/?#]*@)?{_HOST_AND_PORT}")
_CREDENTIALS = re.compile(rf"[^/?#:]*:.*?(?=@{_HOST_AND_PORT})")


def open_stream(source: VideoSource) -> InputContainer:
    cause = "there is no such camera"
    timeouts = OPEN_TIMEOUT_SECONDS, READ_TIMEOUT_SECONDS
    try:
        for address, driver, options in _iter_open_arguments(source):
            try:
                return av.open(address, "r", driver, options, timeout=timeouts)
            except av.ExitError:
                cause = "it does not answer"
            except av.FFmpegError as error:
                cause = error.strerror or "it is not a stream"
    except ValueError:
        cause = "this machine has no driver for it"
    if re.match(r"(?i)(https|rtsps|rtmps):", source.address) and cause == "Input/output error":
        cause += "; if it has a certificate of its own, name that as the CA file"
    # Raised outside the handlers, so that it has no context, whose text would contain the URL.
    raise MediaError(source.name, f"cannot be opened: {cause}")


def is_finite(container: InputContainer) -> bool:
    """Whether it is a file behind a URL, which has a duration or a size."""
    size, name = container.size or 0, container.format.name
    is_endless = name in _PLAYLIST_FORMATS or (name == "mpjpeg" and size >= _ENDLESS_MJPEG_BYTES)
    return bool(container.duration) or (size > 0 and not is_endless)


def _iter_open_arguments(source: VideoSource) -> Iterator[tuple[str, str | None, dict[str, str]]]:
    """The address, the driver and the options of each attempt to open `source`."""
    if source.address.lower().startswith(CAMERA_PREFIX):
        yield from _iter_camera_arguments(source.address[len(CAMERA_PREFIX) :], source.fps)
        return
    scheme, location = re.split(r":[/\\]{1,2}", source.address.strip(), maxsplit=1)
    options = {
        "rtsp_flags": "prefer_tcp",
        "tls_verify": "1",
        "ca_file": str(source.ca_file or os.environ.get("SSL_CERT_FILE") or certifi.where()),
        # Frames that are queued while FFmpeg probes the stream lose their arrival times.
        "fpsprobesize": "0",
        "analyzeduration": "500000",
    }
    yield f"{scheme.lower()}://{_escape_credentials(location)}", None, options


def _escape_credentials(location: str) -> str:
    """Percent-encodes a password's `#`, `/` and `?`, at which FFmpeg would end the host.

    `location` is a URL without its scheme. It is unchanged if it is valid as it stands.
    """
    if _VALID_AUTHORITY.match(location) or not (credentials := _CREDENTIALS.match(location)):
        return location
    escaped = re.sub(r"[#/?]", lambda match: quote(match[0], safe=""), credentials[0])
    return escaped + location[credentials.end() :]


def _iter_camera_arguments(
    name: str, fps: float | None
) -> Iterator[tuple[str, str, dict[str, str]]]:
    options = {"framerate": f"{fps:g}"} if fps else {}
    if sys.platform == "darwin":  # AVFoundation opens only at a rate that the camera lists
        for rate in [fps] if fps else _MACOS_FRAME_RATES:
            yield f"{name}:none", "avfoundation", {"framerate": f"{rate:g}"}
    elif sys.platform == "win32":  # DirectShow identifies cameras by name only
        names = [name]
        if name.isdecimal():
            devices = av.enumerate_input_devices("dshow")
            names = [device.name for device in devices if "video" in device.media_types]
            names = names[int(name) :][:1]
        yield from ((f"video={device_name}", "dshow", options) for device_name in names)
    else:
        yield f"/dev/video{name}" if name.isdecimal() else name, "v4l2", options
