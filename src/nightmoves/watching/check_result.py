"""The record of one check of `watch --check`. The base install can import it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CheckResult:
    subject: str
    """A key of the config, such as `cameras.gate` or `alerts[0].notify[1]`, or `machine`."""
    ok: bool
    message: str
    """What was found, or the cause of the failure. It holds no secret."""
