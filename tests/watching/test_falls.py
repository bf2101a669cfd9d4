"""A simulated fall through `watch`, with the real networks."""

import threading
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from fall_footage import FPS, get_empty_images, get_lying_images, render_fall
from media import encode_video
from servers import run_http_server, wait_until

from nightmoves.datasets.cutting import CLIP_SIZE
from nightmoves.store import Store
from nightmoves.watching.directory import DirectoryConfig

SEGMENT_SECONDS = 4


def test_down_for_alerts_once_from_frigates_segments_across_a_restart(tmp_path, run_watch, webhook):
    start = datetime.now(UTC).replace(microsecond=0) - timedelta(minutes=5)
    images, length = render_fall() + get_lying_images(17), SEGMENT_SECONDS * FPS

    def write_segment(room, index, segment_images):
        name = f"{start + timedelta(seconds=index * SEGMENT_SECONDS):%Y-%m-%d/%H/{room}/%M.%S}.mp4"
        (path := tmp_path / "recordings" / name).parent.mkdir(parents=True, exist_ok=True)
        encode_video(tmp_path / "temporary.mp4", segment_images, fps=FPS).rename(path)

    def is_read(store, source_count):
        return [s.state for s in store.sources.list_sources()] == ["finished"] * source_count

    config = "".join(f'[cameras.{r}]\nsource = "recordings/*/*/{r}"\n' for r in ("bedroom", "hall"))
    config += f'{webhook.rule}labels = "Fall"\n{webhook.rule}down_for = 15'
    write_segment("hall", 0, get_empty_images(SEGMENT_SECONDS))
    for index in range(3):
        write_segment("bedroom", index, images[index * length :][:length])
    with run_watch(config) as watch:
        wait_until(lambda: webhook.messages and is_read(watch.store, 4))
        assert "Fall" not in [event.label for event in watch.events]
    assert webhook.get_titles() == ["Fall at bedroom"]

    for index in range(3, 6):
        write_segment("bedroom", index, images[index * length :][:length])
    with run_watch(config) as watch:
        wait_until(lambda: len(webhook.messages) == 2 and is_read(watch.store, 7))
    assert webhook.get_titles()[1].startswith("Fall at bedroom, still down after 1")
    assert [len(message["attachments"]) for message in webhook.messages] == [1, 1]
    with Store.open(tmp_path / "out") as store:
        (fall,) = [e.event for e in store.events.list_events() if e.event.label == "Fall"]
    assert 19 < fall.down < 22
    assert fall.excerpt
    assert [event.id for event in watch.events if event.label == "Fall"] == [fall.id]


def test_a_restored_fall_sends_its_stored_thumbnail_only_on_request(
    tmp_path, run_watch, webhook, monkeypatch
):
    directory_config = DirectoryConfig(late_segment_margin_seconds=0, assumed_segment_seconds=0)
    monkeypatch.setattr("nightmoves.watching.directory.DIRECTORY_CONFIG", directory_config)
    start = datetime.now(UTC) - timedelta(minutes=5)
    (directory := tmp_path / "bedroom").mkdir()
    encode_video(directory / f"{start.astimezone():%Y-%m-%d_%H-%M-%S}.mp4", render_fall(), fps=FPS)
    config = '[cameras.bedroom]\nsource = "bedroom"\n'
    with run_watch(config) as watch:
        wait_until(lambda: [s for s in watch.store.sources.list_sources() if s.state == "finished"])
    rule = f"{webhook.rule}down_for = 15\n"
    with run_watch(f'{config}{rule}{rule}snapshot = "image"'):
        wait_until(lambda: len(webhook.messages) == 2)
    [skeleton], [thumbnail] = webhook.get_images()
    assert thumbnail.shape == CLIP_SIZE[::-1]
    assert 0.95 < np.mean(skeleton == skeleton[0, 0]) < 1


def test_down_for_alerts_when_the_stream_breaks_after_the_fall(
    tmp_path, run_watch, webhook, monkeypatch
):
    monkeypatch.setattr("nightmoves.video.live.MAX_QUEUE_SECONDS", 10)
    monkeypatch.setattr("nightmoves.scanning.stream_source.MAX_GAP_SECONDS", 1.5)
    data = encode_video(
        tmp_path / "fall.ts", render_fall(), fps=FPS, options={"crf": "16"}
    ).read_bytes()
    done = threading.Event()

    def respond(request):
        request.begin()
        request.wfile.write(data if camera.calls == 1 else b"")
        done.wait()

    with run_http_server(respond) as camera:
        config = f'[cameras.gate]\nsource = "http://{camera.host}"\n'
        with run_watch(f"{config}{webhook.rule}{webhook.rule}down_for = 5") as watch:
            try:
                wait_until(lambda: len(webhook.messages) == 3)
            finally:
                done.set()
    assert webhook.get_titles()[:2] == ["Person at gate", "Fall at gate"]
    assert webhook.get_titles()[2].startswith("Fall at gate, ")
    assert "silent" in webhook.messages[2]["message"]
    with Store.open(tmp_path / "out") as store:
        stored_events = store.events.list_events()
    assert {stored.id for stored in stored_events} == {event.id for event in watch.events}
    assert all(stored.media.excerpt for stored in stored_events)
    (fall,) = [stored for stored in stored_events if stored.event.label == "Fall"]
    assert fall.event.down < 5  # only what was seen is stored
    assert fall.media.path


@pytest.mark.slow
def test_someone_lying_stays_lying_through_black_footage_and_a_restart(
    tmp_path, run_watch, webhook
):
    start = datetime.now().astimezone() - timedelta(minutes=5)
    black_images = [np.zeros_like(render_fall()[0])] * 8 * FPS
    segments = [render_fall() + black_images, get_lying_images(15), get_lying_images(15)]
    config = f'[cameras.hall]\nsource = "hall"\n{webhook.rule}lying_for = 20\nsnapshot = "image"'
    for index, images in enumerate(segments):
        name = f"{start + timedelta(seconds=15 * index):%Y-%m-%d_%H-%M-%S}.mp4"
        encode_video(tmp_path / "hall" / name, images, fps=FPS)
        with run_watch(config) as watch:
            expected_states = ["finished"] * (index + 1)
            wait_until(
                lambda s=expected_states, w=watch: (
                    [x.state for x in w.store.sources.list_sources()] == s
                )
            )
    [message], [[image]] = webhook.messages, webhook.get_images()
    assert message["title"] == "Someone has been lying at hall for 20 s"
    assert image.shape == render_fall()[0].shape[:2]
    with Store.open(tmp_path / "out") as store:
        assert store.events[message["event_id"]].media.excerpt
        (fall,) = [e.event for e in store.events.list_events() if e.event.label == "Fall"]
    assert 38 < fall.down < 43
