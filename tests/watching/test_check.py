"""`watch --check`, with the real networks."""

import json
import os
import time

import numpy as np
import pytest
from fall_footage import FPS, get_empty_images
from media import encode_video
from servers import get_free_port, run_http_server, run_server_process

from nightmoves.watching import blindness, camera_check
from nightmoves.watching.camera_check import CameraTrial, check_capacity


@pytest.fixture
def run_check(run_command, write_config, monkeypatch):
    monkeypatch.setattr(camera_check, "TRIAL_SECONDS", 0.5)
    monkeypatch.setattr(camera_check, "_WALKER_FRAME_SIZE", (160, 90))
    monkeypatch.setattr(camera_check, "_WALKER_FPS", 2)
    monkeypatch.setattr(camera_check, "get_core_count", lambda: 64)

    def run_json_check(config_text):
        result = run_command("watch", write_config(config_text), "--check", "--json")
        assert "s3cret" not in result.out + result.err
        rows = [json.loads(line) for line in result.out.splitlines()]
        return result.status, {row["subject"]: (row["ok"], row["message"]) for row in rows}

    return run_json_check


def test_a_working_setup_passes_and_sends_a_test_alert(tmp_path, run_check, webhook):
    port = get_free_port()
    (tmp_path / "broker.conf").write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\n")
    encode_video(tmp_path / "hall/a.mp4", get_empty_images(1), fps=FPS)
    os.utime(tmp_path / "hall/a.mp4", (time.time() - 60,) * 2)
    with (
        run_server_process("mosquitto", "-c", "broker.conf", port=port, cwd=tmp_path),
        run_http_server(lambda request: request.begin()) as monitor,
    ):
        config = f'ping_url = "http://{monitor.host}/s3cret"\n[cameras.hall]\nsource = "hall"\n'
        config += (
            f'[mqtt]\nhost = "127.0.0.1"\nport = {port}\n[server]\nport = 0\n{webhook.rule * 2}'
        )
        status, results = run_check(config)
    assert status == 0, results
    assert [*results] == [
        "out",
        "cameras.hall",
        "machine",
        "alerts[0].notify[0]",
        "mqtt",
        "server",
        "ping_url",
    ]
    assert "400×300, analyzed at 15 fps" in results["cameras.hall"][1]
    assert [message["kind"] for message in webhook.messages] == ["test"]
    assert not (tmp_path / "out").exists()


def test_each_failure_has_its_cause(tmp_path, run_check, camera, webhook, monkeypatch):
    monkeypatch.setattr(
        blindness, "BLINDNESS_CONFIG", blindness.BlindnessConfig(min_blank_seconds=0.5)
    )
    camera.image, webhook.is_failing, port = np.zeros_like(camera.image), True, get_free_port()
    (tmp_path / "out").mkdir()
    (tmp_path / "out/notes.txt").touch()
    config = f'ping_url = "http://127.0.0.1:{port}/s3cret"\n{camera.table}'
    config += f'[cameras.shed]\nsource = "rtsp://ann:s3cret@127.0.0.1:{port}/"\n'
    config += f'[cameras.hall]\nsource = "absent"\n[mqtt]\nhost = "127.0.0.1"\nport = {port}\n'
    config += f"[server]\nport = {webhook.server_port}\n{webhook.rule}"
    status, results = run_check(config)
    expected_causes = {
        "out": "exists",
        "cameras.gate": "the image is black",
        "cameras.shed": "Connection refused",
        "cameras.hall": "No such file",
        "alerts[0].notify[0]": "500",
        "mqtt": "cannot connect",
        "server": "in use",
        "ping_url": "cannot be reached",
    }
    assert status == 1
    for subject, cause in expected_causes.items():
        assert (results[subject][0], cause in results[subject][1]) == (False, True), results[
            subject
        ]


@pytest.mark.parametrize(
    ("dropped_count", "cpu_seconds", "person_cores", "expected_text"),
    [
        (0, 3, 0.25, "keeps up with 4 people"),
        (60, 3, 0.25, "40% of the frames of gate"),
        (0, 9, 0.25, "does not keep up"),
        (0, 0, 1.1, "does not keep up"),
    ],
)
def test_the_machine_must_have_room_for_one_person(
    monkeypatch, dropped_count, cpu_seconds, person_cores, expected_text
):
    monkeypatch.setattr(camera_check, "get_core_count", lambda: 2)
    trial = CameraTrial("gate", frame_count=90, dropped_count=dropped_count, seconds=6)
    result = check_capacity([trial], cpu_seconds, person_cores)
    assert (result.ok, expected_text in result.message) == ("keeps up" in expected_text, True)
