"""Running the analyzer on frames that need not come from a file."""

from collections.abc import Iterable, Sequence

from nightmoves.events.analyzer import Analyzer
from nightmoves.events.event import Event
from nightmoves.inference.model import Model
from nightmoves.video.frames import Frame


def find_events(
    frames: Iterable[Frame], model: Model, classes: Sequence[str] | None = None
) -> list[Event]:
    """The complete events, in the order in which they end."""
    with Analyzer(model, classes) as analyzer:
        events = [
            update.event
            for frame in frames
            for update in analyzer.push(frame)
            if update.is_complete
        ]
        return events + [update.event for update in analyzer.finish() if update.is_complete]
