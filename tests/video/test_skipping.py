"""Dark, noisy nights in which a block crosses the image between two keyframes."""

from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import remux_video

import nightmoves
from nightmoves.core.errors import UsageError
from nightmoves.core.geometry import Box
from nightmoves.tracking.gate import ChangeGate
from nightmoves.video.gop import split_into_gops
from nightmoves.video.reader import VideoReader
from nightmoves.video.skipping.noise_floor import NoiseFloor
from nightmoves.video.skipping.skipper import GopSkipper

FPS = 25
SIZE = (480, 270)
GOP_FRAMES = 50
GOP_COUNT = 8
PASSAGE_GOP = 4
DECODED_GOPS = {0, 1, 2, PASSAGE_GOP, GOP_COUNT - 1}  # the warmup, the passage and the last
LIVE = {"preset": "veryfast", "tune": "zerolatency"}
STREAMS = {
    "constant": LIVE | {"b": "700k", "maxrate": "700k", "bufsize": "100k", "nal-hrd": "cbr"},
    "variable": LIVE | {"crf": "23"},
    "B-frames": {
        "preset": "veryfast",
        "b_strategy": "0",
        "b": "300k",
        "maxrate": "300k",
        "bufsize": "600k",
    },
}


def write_night(path, options, gop_count=GOP_COUNT, codec="libx264", repeats=1, stays=False):
    """In `PASSAGE_GOP`, a block is visible from frame 8 to frame 40, or longer if it `stays`."""
    rng, (width, height) = np.random.default_rng(0), SIZE
    background = cv2.resize(rng.uniform(30, 50, (90, 160)), SIZE).astype(np.int16)
    noise = np.rint(rng.normal(0, 2, (4 * height, width))).astype(np.int16)
    planes = np.full((height * 3 // 2, width), 128, np.uint8)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, FPS, options | {"g": "50", "sc_threshold": "0"})
        stream.cctx.width, stream.cctx.height, stream.cctx.thread_count = *SIZE, 1
        for index in range(GOP_FRAMES * gop_count):
            if index % repeats == 0:
                image, step = background.copy(), index - GOP_FRAMES * PASSAGE_GOP - 8
                if step >= 0 and (step <= 32 or stays):
                    image[120:200, 100 + 5 * min(step, 32) :][:, :30] += 18
                planes[:height] = image + noise[rng.integers(3 * height) :][:height]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        container.mux(stream.encode(None))
    return path


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    directory = tmp_path_factory.mktemp("nights")
    return {name: write_night(directory / f"{name}.mp4", STREAMS[name]) for name in STREAMS}


def read_decoded_times(
    path, threads=1, ignore=(), keyframes_only=False, is_tracking=lambda _: False
):
    """`is_tracking(time)` replaces the tracker."""
    skipper, gate, times = GopSkipper(ignore, keyframes_only=keyframes_only), ChangeGate(SIZE), []
    with VideoReader(path, threads=threads, select_packets=skipper.select_packets) as reader:
        for frame in reader:
            times.append(round(frame.time, 3))
            noise = gate.detect_changes(frame).noise
            skipper.record_activity(is_tracking=is_tracking(frame.time), noise=noise)
    assert reader.warning is None
    return times


def get_gop_indices(times):
    return {int(time // 2) for time in times}


def list_frame_times(gop_indices):
    frames = (gop * GOP_FRAMES + n for gop in sorted(gop_indices) for n in range(GOP_FRAMES))
    return [round(index / FPS, 3) for index in frames]


@pytest.mark.parametrize(
    ("name", "threads"), [("constant", 1), ("variable", 3), ("B-frames", 1), ("B-frames", 3)]
)
def test_only_the_gop_with_the_passage_is_decoded_after_the_warmup(nights, name, threads):
    assert read_decoded_times(nights[name], threads) == list_frame_times(DECODED_GOPS)


@pytest.mark.parametrize("name", STREAMS)
def test_a_scan_finds_what_it_finds_with_every_frame(nights, name):
    (event,), (expected,) = (nightmoves.scan(nights[name], decode=d) for d in ("auto", "all"))
    assert 8 < event.start < event.end < 10.2
    assert (event.start, event.end) == pytest.approx((expected.start, expected.end), abs=0.2)


def test_keyframes_alone_miss_the_passage_and_see_what_stays(nights, tmp_path, run_command):
    result = run_command("scan", nights["constant"], "--decode", "keyframes")
    assert (result.status, result.out) == (0, "")
    path = write_night(tmp_path / "a.mp4", STREAMS["constant"], stays=True)
    assert get_gop_indices(read_decoded_times(path, keyframes_only=True)) == DECODED_GOPS


@pytest.mark.parametrize("threads", [1, 3])
def test_nothing_is_skipped_while_someone_detected_in_the_last_frame_is_tracked(nights, threads):
    times = read_decoded_times(nights["B-frames"], threads, is_tracking=lambda t: 9.95 < t < 13)
    assert get_gop_indices(times) == DECODED_GOPS | {5, 6}


def test_movement_in_an_ignored_zone_is_skipped(nights):
    times = read_decoded_times(nights["constant"], ignore=[Box(60, 80, 280, 160)])
    assert get_gop_indices(times) == DECODED_GOPS - {PASSAGE_GOP}


@pytest.mark.parametrize(
    "settings",
    [
        {"options": STREAMS["variable"], "repeats": 3},
        {"options": {"b": "500k"}, "codec": "mpeg4"},
    ],
    ids=["a slow shutter", "another codec"],
)
def test_a_stream_that_cannot_be_probed_is_decoded(settings, tmp_path):
    path = write_night(tmp_path / "a.mp4", gop_count=5, **settings)
    assert read_decoded_times(path) == list_frame_times(range(5))


def test_times_stay_true_where_a_transport_stream_restarts(nights, tmp_path):
    part = remux_video(nights["constant"], tmp_path / "part.ts", 50).read_bytes()
    (path := tmp_path / "a.ts").write_bytes(part + part)
    times = read_decoded_times(path)
    assert times == list_frame_times(gop_indices := get_gop_indices(times))
    assert {PASSAGE_GOP, PASSAGE_GOP + GOP_COUNT} < gop_indices
    assert not {5, 5 + GOP_COUNT} & gop_indices


def test_a_scan_by_keyframes_is_not_reused_as_a_full_scan(nights, tmp_path, run_command):
    arguments = "scan", nights["constant"], "--out", tmp_path / "out", "--json"
    result = run_command(*arguments, "--decode", "keyframes")
    assert (result.status, result.json) == (0, [])
    assert len(run_command(*arguments).json) == 1
    with pytest.raises(UsageError, match="auto, all, keyframes"):
        nightmoves.scan(nights["constant"], decode="some")


@given(st.lists(st.tuples(st.booleans(), st.sampled_from([1] * 6 + [-40, 0, 30])), max_size=40))
def test_gops_hold_every_packet_and_only_continuous_ones_have_a_duration(steps):
    packets, ticks = [], 1000
    for is_keyframe, step in steps:
        packets.append(packet := av.Packet(b"x"))
        packet.pts = ticks = ticks + step
        packet.is_keyframe, packet.time_base = is_keyframe, Fraction(1, FPS)
    gops, start = list(split_into_gops(packets)), 0
    assert [packet for gop in gops for packet in gop.packets] == packets
    for gop in gops:
        end = start + len(gop.packets)
        is_continuous = {step for _, step in steps[start : end + 1]} == {1}
        if is_continuous and start and end < len(packets):
            assert gop.duration_seconds == pytest.approx(len(gop.packets) / FPS)
        elif not start or end == len(packets) or steps[start][1] != 1:
            assert gop.duration_seconds is None
        start = end


def test_passages_that_the_tracker_misses_make_no_blind_spot():
    floor, still = NoiseFloor(np.ones((90, 160))), np.ones((4, 90, 160), np.float32)
    crossed, ticked = still.copy(), 0.1 * still[:1]
    crossed[1:3, 40:52, 80:84], ticked[:, 3:6, 20:23] = 30, 20
    for maps in [still, still, crossed] * 5:
        floor.update("far_bodies", maps)
        floor.update("keyframes", ticked)
    assert (
        floor.compute_excess("far_bodies", still) < 1 < floor.compute_excess("far_bodies", crossed)
    )
    assert floor.compute_excess("keyframes", ticked) < 1
