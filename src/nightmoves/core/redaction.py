"""Removes the credentials in URLs from text that is printed or stored."""

import os
import re

# A URL that has been through `pathlib` has one slash left, or a backslash on Windows.
_SCHEME = r"[a-z][a-z0-9+.-]{1,31}:[/\\]"
_URL = re.compile(rf"(?is)\s*({_SCHEME})[/\\]?(.*)")
_URL_IN_TEXT = re.compile(rf"(?i)(?<![a-z0-9+.-]){_SCHEME}\S*[^\s'\",:;)]")
_CREDENTIALS = re.compile(r"""(?s)(?<![^\s/\\'"])[^\s/\\'":]+:(?![\s/\\]).+@.*""")
"""`user:password@host...` without a scheme, possibly joined to a directory by a clip list."""
_WORD_WITH_AT = re.compile(r"(?<!\S)[^\s@]*@\S*[^\s'\",:;)]")
_SECRET = re.compile(r"(?i)[@?=]|^rt[sm]p")  # An RTMP or RTSP path is often a stream key.
_HOST = re.compile(r"([\w.-]+|\[[0-9a-fA-F:.]+\])(:\d{1,5})?")


def is_url(address: str) -> bool:
    return bool(_URL.match(address))


def redact_address(address: str) -> str:
    """Reduce a URL to its scheme, host and port, as a path or query may also hold a password.

    `user:password@host/path` becomes `***@host`, unless a file has that name. Any other `address`
    is returned unchanged.
    """
    if url := _URL.match(address):
        return f"{url[1][:-2]}://{_extract_host(url[2])}"
    return _redact_credentials(address)


def redact_text(text: str) -> str:
    """Apply `redact_address` to each URL in `text` that may hold a secret."""
    return _WORD_WITH_AT.sub(lambda word: _redact_credentials(word[0]), _redact_urls(text))


def redact_subject(subject: object) -> str:
    """Redact the name of a file or stream, including a URL that was joined to a directory."""
    return _redact_urls(redact_address(str(subject)))


def _redact_urls(text: str) -> str:
    return _URL_IN_TEXT.sub(
        lambda url: redact_address(url[0]) if _SECRET.search(url[0]) else url[0], text
    )


def _redact_credentials(name: str) -> str:
    if not (credentials := _CREDENTIALS.search(name)) or os.path.lexists(name):
        return name
    return f"{name[: credentials.start()]}***@{_extract_host(credentials[0])}"


def _extract_host(after_scheme: str) -> str:
    authority = re.split(r"[/\\?#]", after_scheme)[0]
    # An @ after the first slash may end a password that holds a slash; the host is then unknown.
    host = authority.rpartition("@")[2] if after_scheme.count("@") == authority.count("@") else ""
    return host if _HOST.fullmatch(host) else "stream"
