"""The errors that Nightmoves raises on purpose. Each message names the cause."""

from collections.abc import Collection, Generator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from nightmoves.core.redaction import redact_subject, redact_text

_WRONG_PATH_ERRORS = (FileNotFoundError, IsADirectoryError, NotADirectoryError)


class NightmovesError(Exception):
    """The base class of errors caused by input or the environment. Messages are redacted."""

    def __init__(self, *args: object) -> None:
        super().__init__(*(redact_text(arg) if isinstance(arg, str) else arg for arg in args))


class UsageError(NightmovesError, ValueError):
    """The arguments are invalid. The command exits with status 2."""


class MediaError(NightmovesError):
    """One video or image cannot be read or written; a batch continues without it."""

    def __init__(self, path: str | PathLike[str], cause: str) -> None:
        self.path, self.cause = redact_subject(path), redact_text(cause)
        super().__init__(self.path, self.cause)

    @classmethod
    def from_os_error(cls, path: str | PathLike[str], error: OSError) -> MediaError:
        return cls(path, (error.strerror or str(error)).lower())

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


@dataclass(frozen=True)
class Failure:
    """The result of a batch for a file that it could not process."""

    video: str
    error: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "video", redact_subject(self.video))


class DatasetError(UsageError):
    """A directory or list does not describe labelled clips."""


class ModelError(UsageError):
    """A model directory is missing, damaged or too new."""


class OutputExistsError(UsageError):
    """Writing would replace something that the caller did not ask to replace."""


class MissingExtraError(UsageError):
    """The job needs packages that the base install leaves out."""


class ConfigError(UsageError):
    """A config file is invalid. An empty `key` means the whole file."""

    def __init__(self, config_path: Path, key: str, cause: object) -> None:
        super().__init__(_format_config_message(config_path, key, cause))


class ResourceUnavailableError(NightmovesError):
    """A mount, a lock or a disk is unavailable now, so the same request may succeed later.

    It is no `UsageError`, because a service manager does not restart after exit status 2.
    """


@contextmanager
def attribute_errors(config_path: Path, key: str, path: Path | None = None) -> Generator[None]:
    """Prefix the errors of the block with the config's path and `key`, and classify them.

    A `UsageError` or a wrong path becomes `ConfigError`. Any other `OSError`, and any error while
    the mount of `path` is missing, becomes `ResourceUnavailableError`.
    """
    try:
        yield
    except (UsageError, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) and not key else error
        is_permanent = isinstance(error, (UsageError, *_WRONG_PATH_ERRORS) if path else UsageError)
        if is_permanent and not (path and is_mount_missing(path)):
            raise ConfigError(config_path, key, cause) from error
        raise ResourceUnavailableError(_format_config_message(config_path, key, cause)) from error


def is_mount_missing(path: Path) -> bool:
    """Return whether `path` may lie on a file system that is not mounted yet.

    A mount point is empty, absent or unreadable until then, whereas the directory of a mistyped
    name has other entries.
    """
    try:
        directory = path if path.is_dir() else path.parent
        return not any(directory.iterdir())
    except OSError:
        return True


def _format_config_message(config_path: Path, key: str, cause: object) -> str:
    return ": ".join(filter(None, map(str, (config_path, key, cause))))


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Raise `UsageError` unless `value`, which is the parameter `name`, is one of `choices`."""
    if value not in choices:
        raise UsageError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")
