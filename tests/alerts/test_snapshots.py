"""No alert carries camera pixels unless its rule opts in."""

import base64
import json
import time
from dataclasses import replace

import cv2
import numpy as np
import pytest
from fall_footage import FPS, render_fall
from servers import run_http_server, wait_until

import nightmoves
from nightmoves.alerts.apprise_target import create_apprise_targets
from nightmoves.alerts.config import AlertRule
from nightmoves.alerts.rules import AlertCandidate, RuleEngine
from nightmoves.alerts.service import AlertService
from nightmoves.alerts.snapshots import encode_snapshot
from nightmoves.core.geometry import Box
from nightmoves.core.task_queue import TaskQueue
from nightmoves.datasets.cutting import CLIP_SIZE
from nightmoves.events.analyzer import Analyzer
from nightmoves.events.event import Crop, Event, TrackView
from nightmoves.store import Store
from nightmoves.store.recorder import RecordedEvent
from nightmoves.tracking.pose import PoseEstimator
from nightmoves.video.frames import ArrayFrame, letterbox_image

FRAME_SIZE = (400, 300)
SNAPSHOT_SCALE = 640 / 400
EVENT = Event(None, 0, 2, "Fall", 0.8, True, 1, Box(0, 0, 9, 9), id="a")
MIN_DRAWN_LEVEL = 120


@pytest.fixture(scope="module")
def first_updates():
    """The update of a simulated walk, and that of the fall after it, which would cause alerts."""
    analyzer = Analyzer(nightmoves.Model(), crop_size=CLIP_SIZE)
    frames = [ArrayFrame(index / FPS, image) for index, image in enumerate(render_fall())]
    updates = [update for frame in frames for update in analyzer.push(frame)]
    return updates[0], next(update for update in updates if update.event.label == "Fall")


def render_mask(event, view):
    """Return which pixels of the skeleton snapshot are drawn on."""
    recorded = RecordedEvent(event, False, 0.0, "v", frozenset(), (), view, FRAME_SIZE)
    jpeg = np.frombuffer(encode_snapshot(recorded, None, "skeleton"), np.uint8)
    return cv2.imdecode(jpeg, cv2.IMREAD_COLOR).max(2) > MIN_DRAWN_LEVEL


def find_figure(event, view):
    """Return the box, in the frame's pixels, around what the keypoints add to the snapshot."""
    box_mask = cv2.dilate(render_mask(event, TrackView(view.box)).astype(np.uint8), None)
    mask = render_mask(event, view) > box_mask
    return Box(*(round(x / SNAPSHOT_SCALE) for x in cv2.boundingRect(mask.astype(np.uint8))))


def test_the_skeleton_stands_before_a_fall_and_lies_in_its_alert(first_updates):
    walking, fallen = (find_figure(update.event, update.view) for update in first_updates)
    assert walking.height > 1.5 * walking.width > 0
    assert fallen.width > 1.5 * fallen.height > 0
    for figure, update in zip((walking, fallen), first_updates, strict=True):
        assert figure.compute_overlap_fraction(update.view.box) > 0.7
        assert figure.longer_side > 0.6 * update.view.box.longer_side


def test_a_letterboxed_crop_gives_the_same_figure(first_updates):
    event, view = first_updates[0].event, first_updates[0].view
    region = Box.from_clipped_xyxy(np.add(view.box.xyxy, (-20, -40, 30, 20)), FRAME_SIZE)
    pixels = region.crop_image(render_fall()[round(view.crop.image.time * FPS)])
    crop = Crop(ArrayFrame(0, letterbox_image(pixels, CLIP_SIZE)), region)
    figure = find_figure(event, TrackView(view.box, crop))
    assert figure == pytest.approx(find_figure(event, view), abs=0.1 * view.box.height)


def test_motion_shows_only_its_box(first_updates, monkeypatch):
    monkeypatch.delattr(PoseEstimator, "__call__")
    view = first_updates[0].view
    mask = render_mask(replace(EVENT, label="Motion"), view).astype(np.uint8)
    outline = Box(*cv2.boundingRect(mask))
    assert outline == pytest.approx(np.multiply(view.box, SNAPSHOT_SCALE), abs=4)
    assert not outline.crop_image(mask)[5:-5, 5:-5].any()


@pytest.mark.parametrize(
    ("file_name", "changes", "is_sent"),
    [
        ("alert-0.jpg", {}, False),  # a camera image, as version 0.2 named it
        ("alert-0.jpg", {"snapshot": "none"}, False),
        ("alert-0.jpg", {"snapshot": "image"}, True),
        ("alert-0.jpg", {"snapshot": "image", "cooldown": 5}, False),
        ("alert-0.jpg", {"snapshot": "image", "notify": ()}, False),
        ("alert-0-skeleton.jpg", {}, True),
        ("alert-0-skeleton.jpg", {"cooldown": 5}, True),
        ("alert-0-skeleton.jpg", {"snapshot": "none"}, False),
    ],
)
def test_an_undelivered_image_is_sent_only_if_its_rule_now_allows_it(
    tmp_path, file_name, changes, is_sent
):
    def respond(request):
        messages.append(json.loads(request.rfile.read(int(request.headers["Content-Length"]))))
        request.begin()

    messages = []
    with run_http_server(respond) as server, Store.open_or_create(tmp_path) as store:
        old_rule = AlertRule("alerts[0]", (f"json://{server.host}/",), ("Fall",))
        candidate = AlertCandidate(EVENT, "gate", time.time(), "v")
        [(_, alert)] = RuleEngine([old_rule]).evaluate_candidate(candidate)
        [target] = create_apprise_targets(tmp_path, [old_rule]).values()
        (tmp_path / file_name).write_bytes(b"jpeg")
        store.outbox.add_alert(replace(alert, target=target.name, image_path=file_name))
        rules = [replace(old_rule, **changes), replace(old_rule, key="alerts[1]")]
        service = AlertService(tmp_path, rules, None, ["gate"], ["Fall"])
        with TaskQueue("writes", 100) as write_queue, service.run(store, write_queue):
            [message] = wait_until(lambda: messages)
    images = [base64.b64decode(attachment["base64"]) for attachment in message["attachments"]]
    assert images == [b"jpeg"] * is_sent
