"""Storing who is present and who is down at one camera, so that a restart ends no state."""

from functools import partial

import msgspec

from nightmoves.core.log import log_warning
from nightmoves.scanning.pipeline import PipelineCheckpoint
from nightmoves.store.output import Output


class CameraCheckpoints:
    """One checkpoint for each feed of `camera` in which someone is in view."""

    def __init__(self, camera: str, output: Output) -> None:
        self._camera, self._output = camera, output
        self._encoded: dict[str, msgspec.Raw] = {}
        try:
            text = output.store.checkpoints.load_checkpoint(camera) or "{}"
            checkpoints = msgspec.json.decode(text, type=dict[str, PipelineCheckpoint])
        except msgspec.DecodeError as error:
            log_warning(camera, f"cannot restore who was in view before the restart: {error}")
            return
        for feed, checkpoint in checkpoints.items():
            # Retention or `scan --overwrite` may have deleted an open fall since.
            if all(output.store.events.find_event(e.id) for e in checkpoint.recorder.open_events):
                self._encoded[feed] = msgspec.Raw(msgspec.json.encode(checkpoint))

    def load_checkpoints(self) -> dict[str, PipelineCheckpoint]:
        return {
            feed: msgspec.json.decode(data, type=PipelineCheckpoint)
            for feed, data in self._encoded.items()
        }

    def save_checkpoint(self, feed: str, checkpoint: PipelineCheckpoint | None) -> None:
        if checkpoint:
            self._encoded[feed] = msgspec.Raw(msgspec.json.encode(checkpoint))
        elif self._encoded.pop(feed, None) is None:
            return
        text = msgspec.json.encode(self._encoded).decode()
        save = partial(self._output.store.checkpoints.save_checkpoint, self._camera, text)
        self._output.writes.submit(save, ("checkpoint", self._camera))
