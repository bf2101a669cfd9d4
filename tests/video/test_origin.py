"""Start times and camera names from paths."""

import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nightmoves.core.errors import UsageError
from nightmoves.video.clocks import compute_wall_time, parse_timezone
from nightmoves.video.origin import parse_origin

pytestmark = pytest.mark.skipif(not hasattr(time, "tzset"), reason="the time zone cannot be set")


def parse_start(path):
    origin = parse_origin(path)
    return origin and origin.start


@pytest.fixture(autouse=True, scope="module")
def central_europe():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("name", "camera", "iso_suffix"),
    [
        ("gate_20270102_231500", "gate", ""),
        ("cam_2027-01-02_11-15-00_PM", "cam", ""),
        ("Front Door 2027-01-02 at 11.15.00\u202fpm", "Front Door", ""),
        ("cam2_2027-01-02_23-15", "cam2", ""),
        ("20270102231500_ch1", "ch1", ""),
        ("ch01_20270102231500123", "ch01", ".123000"),
        ("ch01_20270102231500_20270102232500", "ch01", ""),
        ("cam_20270102_231500-232500", "cam", ""),
        ("yard/RecM01_20270102_231500_232500_6D28808_1A468F9", "yard", ""),
        ("yard/RecS02_DST20270102_231500_232500_0_6D28808_ABCDE", "yard", ""),
        ("yard/20270102_231500_tp00001", "yard", ""),
        ("cam_20270102_231500-0500", "cam", ""),
        ("20270102_231500_ch0001", "ch0001", ""),
        ("Front Door - 2027-01-02 - 23.15.00-0500", "Front Door", "-05:00"),
        ("Front Door - 2027-01-02 - 23.15.00+0530", "Front Door", "+05:30"),
        ("cam_2027-01-02_23.15.00-0017", "cam", ""),
        ("yard/2027-01-02_23-15-00-250000", "yard", ".250000"),
        ("yard/20270102/P270102_231500_232500", "yard", ""),
        ("cam_2027-01-02T23:15:00-05:00", "cam", "-05:00"),
        ("cam_20270102T231500Z", "cam", "+00:00"),
        ("cam-1798928100", "cam", "+01:00"),
        ("cam-1798928100500", "cam", ".500000+01:00"),
        ("yard/2027010223/15M00S_1798928100", "yard", "+01:00"),
        ("2027-01-02/23/front/15.00", "front", "+00:00"),
        ("yard/20270102/23/15", "yard", ""),
        ("yard/2027/01/02/231500", "yard", ""),
        ("2027-01-02/gate_23-15-00", "gate", ""),
        ("yard/2027-01-02/dav/23/23.15.00-23.25.00[M][0@0][0]", "yard", ""),
    ],
)
def test_the_time_and_the_camera_come_from_the_name(name, camera, iso_suffix):
    path = f"/footage/{name}.mp4"
    assert (parse_start(path).isoformat(), parse_origin(path).camera) == (
        "2027-01-02T23:15:00" + iso_suffix,
        camera,
    )


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("cam_2027-01-02_12-05-00_AM", datetime(2027, 1, 2, 0, 5)),
        ("cam_2027-01-02_12-05-00_PM", datetime(2027, 1, 2, 12, 5)),
        ("cam_2027-01-02_9-05-00", datetime(2027, 1, 2, 9, 5)),
        ("cam_2027-01-02_09-05-00_pmr", datetime(2027, 1, 2, 9, 5)),
        ("cam_13-01-2027_09-05-00", datetime(2027, 1, 13, 9, 5)),
        ("cam_02-01-2027_09-05-00", None),
        ("cam 1-2-2027, 9.05.00am", None),
        ("events/1/2027-01-02/104512/104512-video", None),
        ("cam_20271031_023000", None),
        ("cam_20270328_023000", None),
        ("cam_20271302_231500", None),
        ("VID_20270102_0012", None),
        ("2027-01-02/clip_0012", None),
        ("Walk_14_21", None),
    ],
)
def test_there_is_no_clock_unless_the_name_is_clear(name, expected):
    assert parse_start(f"/footage/{name}.mp4") == expected


@given(st.datetimes(datetime(2000, 1, 1, 4), datetime(2099, 1, 1)).filter(lambda d: d.hour != 2))
def test_any_moment_survives_its_name(moment):
    for name_format in ("%Y%m%d%H%M%S", "%Y-%m-%d_%I-%M-%S_%p", "%Y-%m-%d/%H.%M.%S"):
        assert parse_start(f"/cam1/{moment:{name_format}}.mp4") == moment.replace(microsecond=0)


@pytest.mark.parametrize(
    ("start", "seconds", "expected"),
    [
        ("2027-03-28T01:59:00", 120, "2027-03-28T03:01:00"),
        ("2027-10-31T01:59:00", 3720, "2027-10-31T02:01:00+01:00"),
        ("2027-10-31T01:59:00", 7320, "2027-10-31T03:01:00"),
        ("2027-03-28T01:59:00+01:00", 120, "2027-03-28T03:01:00+02:00"),
        ("2027-03-28T01:59:00-05:00", 120, "2027-03-28T02:01:00-05:00"),
    ],
)
def test_the_clock_follows_daylight_saving(start, seconds, expected):
    assert compute_wall_time(datetime.fromisoformat(start), seconds).isoformat() == expected


@pytest.mark.parametrize("end", ["", " - 1-25-2027, 11.22.00pm"])
def test_a_dotted_twelve_hour_time_is_parsed(end):
    origin = parse_origin(f"/footage/Front Door - 1-25-2027, 11.21.12pm{end}.mp4")
    assert (origin.camera, origin.start) == ("Front Door", datetime(2027, 1, 25, 23, 21, 12))


def test_the_events_of_a_zoneminder_monitor_share_a_camera():
    paths = [f"/events/7/2027-01-02/{number}/{number}-video.mp4" for number in (99, 104512)]
    assert [parse_origin(path).camera for path in paths] == ["7", "7"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("cam_20270102_231500", "2027-01-02T23:15:00-05:00"),
        ("yard/20270702/23/15", "2027-07-02T23:15:00-04:00"),
        ("cam-1798928100", "2027-01-02T17:15:00-05:00"),
        ("cam_20270102T231500Z", "2027-01-02T23:15:00+00:00"),
        ("2027-01-02/23/front/15.00", "2027-01-02T23:15:00+00:00"),
        ("cam_20271031_023000", "2027-10-31T02:30:00-04:00"),  # ambiguous only in Europe
        ("cam_20271107_013000", None),
    ],
)
def test_an_explicit_time_zone_replaces_this_machines(name, expected):
    start = parse_origin(f"/footage/{name}.mp4", parse_timezone("America/New_York")).start
    assert (start and start.isoformat()) == expected


@pytest.mark.parametrize("start", ["2027-11-07T00:59:00", "2027-11-07T00:59:00-04:00"])
def test_the_clock_follows_daylight_saving_in_an_explicit_time_zone(start):
    moment = compute_wall_time(datetime.fromisoformat(start), 3720, ZoneInfo("America/New_York"))
    assert moment.isoformat() == "2027-11-07T01:01:00-05:00"


@pytest.mark.parametrize("name", ["Berlin", "Europe", "", "../UTC"])
def test_an_unknown_time_zone_is_refused(name):
    with pytest.raises(UsageError, match="IANA name"):
        parse_timezone(name)
