"""The interface between the delivery queue and a notification service."""

from collections.abc import Callable
from dataclasses import dataclass

from nightmoves.store.outbox import Alert


@dataclass(frozen=True)
class SendFailure:
    cause: str
    """It is logged and stored, so it must hold no secret."""
    retry_after: float = 0.0
    """The seconds for which the service asked to receive no request."""
    is_unconfirmed: bool = False
    """The request was sent but never answered, so a retry may be a duplicate."""


type SendFunction = Callable[[Alert, bytes | None, set[str]], SendFailure | None]
"""Sends an alert with its JPEG image, and returns None on success.

The set holds digests of the recipients that already have the alert. A target with several
recipients skips those, and adds the ones that it reaches.
"""


type LinkFactory = Callable[[str | None], str | None]
"""Returns the link to the event with that ID, if there is an event and a `public_url`."""


def create_no_link(_: str | None) -> None:
    """The `LinkFactory` of a config without `public_url`."""


@dataclass(frozen=True)
class AlertTarget:
    name: str
    """Identifies the target in the outbox. It holds no secret."""
    config_key: str
    """Identifies the target in warnings, such as `alerts[0].notify[1]`."""
    send: SendFunction
