"""The server's token, and the signed links that open a single event without it."""

import hmac
import os
import re
import secrets
import time
from contextlib import suppress
from pathlib import Path

from nightmoves.core.errors import UsageError

TOKEN_VARIABLE = "NIGHTMOVES_TOKEN"
TOKEN_FILE = ".token"
SHARED_PATH = "/shared"
"""Below it, a grant takes the place of the token."""
_TOKEN_PATTERN = re.compile(r"[\w.~-]{16,}", re.ASCII)
_TOKEN_BYTES = 24
_GRANT_PATTERN = re.compile(r"(?P<event_id>[\w-]+)\.(?P<expiry>\d{1,12})\.\w+", re.ASCII)
_SIGNATURE_LENGTH = 32


def load_token(directory: Path) -> str:
    """Return the environment's token, or else the directory's, which is created at first use.

    Where that file cannot be read or written, the token lasts for this run only.
    """
    if token := os.environ.get(TOKEN_VARIABLE):
        if not _TOKEN_PATTERN.fullmatch(token):
            raise UsageError(f"{TOKEN_VARIABLE} needs at least 16 letters, digits, - or _")
        return token
    token = secrets.token_urlsafe(_TOKEN_BYTES)
    with suppress(OSError):
        descriptor = os.open(directory / TOKEN_FILE, os.O_RDWR | os.O_CREAT, 0o600)
        with os.fdopen(descriptor, "r+", encoding="ascii", errors="replace") as file:
            if _TOKEN_PATTERN.fullmatch(stored_token := file.read().strip()):
                return stored_token
            file.seek(0)
            file.write(f"{token}\n")
            file.truncate()
    return token


def create_grant(token: str, event_id: str, expiry: int) -> str:
    """Return a URL segment that gives access to one event until the Unix time `expiry`."""
    message = f"{event_id}.{expiry}"
    signature = hmac.digest(token.encode(), message.encode(), "sha256").hex()
    return f"{message}.{signature[:_SIGNATURE_LENGTH]}"


def verify_grant(token: str, grant: str) -> str | None:
    """Return the event's ID, or None if `grant` is forged or has expired."""
    if not (match := _GRANT_PATTERN.fullmatch(grant)):
        return None
    event_id, expiry = match["event_id"], int(match["expiry"])
    is_authentic = hmac.compare_digest(grant, create_grant(token, event_id, expiry))
    return event_id if is_authentic and time.time() < expiry else None
