import re
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from apprise import Apprise

from nightmoves.alerts.service import AlertService
from nightmoves.core.errors import ResourceUnavailableError, UsageError, attribute_errors
from nightmoves.watching.config import read_config
from nightmoves.watching.service import validate_rule_zones

CAMERA = '[cameras.gate]\nsource = "rtsp://ann:s3cret@127.0.0.1:9/"\n'
ALERT = CAMERA + '[[alerts]]\nnotify = "json://127.0.0.1:9/"\n'


def write_config(directory, text):
    (directory / "w.toml").write_text(f'out = "out"\n{text}', "utf-8")
    return directory / "w.toml"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "missing required key `cameras`"),
        ("cameras = [", "end of document"),
        ('model = "absent"\n' + CAMERA, "model: "),
        ('classes = ["Fly"]\n' + CAMERA, "classes: unknown class Fly"),
        (CAMERA + "fsp = 5", "cameras.gate: .*unknown key `fsp`"),
        (CAMERA + "fps = 0", "cameras.gate.fps: "),
        (CAMERA + 'ca_file = "absent.pem"', "cameras.gate.ca_file: .*no such file"),
        (CAMERA + "zones.door = [[0, 0], [640, 0], [0, 360]]", "gate.zones: .*between 0 and 1"),
        (CAMERA.replace("s3cret", "${UNSET}"), "cameras.gate.source: the environment has no UNSET"),
        (CAMERA.replace("rtsp://", ""), "cameras.gate.source: a URL must begin"),
        ('[cameras.a]\nsource = "w.toml"', "cameras.a.source: it is a file"),
        (CAMERA + "[[alerts]]", r"alerts\[0\].notify: "),
        (ALERT.replace("json://", "nosuch://s3cret@"), r"alerts\[0\].notify\[0\]: Apprise"),
        (ALERT + 'labels = ["Fly"]', r"alerts\[0\].labels: unknown class Fly"),
        (ALERT + 'cameras = ["door"]', r"alerts\[0\].cameras: door is unknown; choose from gate"),
        (ALERT + 'zones = ["door"]', r"alerts\[0\].zones: door is unknown"),
        (ALERT + 'snapshot = "photo"', r"alerts\[0\].snapshot: .*from skeleton, image, none"),
        (ALERT + "score = 70", r"alerts\[0\].score: .*<= 1"),
        (ALERT + 'hours = "22:00-25:00"', r"alerts\[0\].hours: "),
        (ALERT + 'labels = "Run"\ndown_for = 9', r"alerts\[0\].down_for: "),
        (ALERT + 'labels = "Run"\noffline_for = 9', r"alerts\[0\].labels: offline_for"),
        (ALERT + "lying_for = 9\npresent_for = 9", r"alerts\[0\].present_for: lying_for needs"),
        (ALERT + "lying_for = 9\ndown_for = 9", r"alerts\[0\].down_for: lying_for needs"),
        (ALERT + "absent_for = 0", r"alerts\[0\].absent_for: .*> 0"),
        (ALERT + 'exclude_zones = "bed"', r"alerts\[0\].exclude_zones: bed is unknown"),
        (ALERT + 'zones = "a"\nexclude_zones = "a"', "exclude_zones: a is also in zones"),
        (ALERT + 'summary_at = "25:00"', r'alerts\[0\].summary_at: write a time such as "07:00"'),
        (ALERT + "summary_at = 7", r"alerts\[0\].summary_at: write a time"),
        ('ping_url = "example.org/s3cret"\n' + CAMERA, "ping_url: write a URL"),
        (CAMERA + '[server]\npublic_url = "http://a:b"', "server.public_url: write a URL"),
        (CAMERA + '[server]\npublic_url = "http://a/?token=s3cret"', "public_url: it is sent"),
        (CAMERA + "[server]\nport = 65536", "server.port: "),
        (CAMERA + "rotate = nan", "cameras.gate.rotate: "),
        pytest.param(
            "".join(CAMERA.replace("gate", f"c{index}") for index in range(257)),
            "cameras: there are 257, but the limit is 256",
            id="too many cameras",
        ),
        (CAMERA + "[retention]\ndays = -1", "retention.days: "),
        (CAMERA + '[mqtt]\nhost = "127.0.0.1"\nca_file = "absent.pem"', "mqtt.ca_file: "),
        (CAMERA + '[mqtt]\nhost = "ann:s3cret@127.0.0.1"', "mqtt.host: write only a host"),
        (CAMERA + '[mqtt]\nhost = "127.0.0.1:1883"', "mqtt.host: write only a host"),
        (ALERT.replace("json://", "ann:s3cret@"), r"alerts\[0\].notify\[0\]: Apprise"),
        ('timezone = "Paris"\n' + CAMERA, 'timezone: "Paris" is unknown; write an IANA name'),
        ('timezone = "Europe"\n' + CAMERA, "timezone: .*is unknown"),
        ('[cameras.a]\nsource = "D:\\recordings\\front"', "cameras.a.source: .*single quotes"),
        ('[cameras.a]\nsource = "C:\\Users\\ann"', r"line 3.*single quotes"),
        ('model = "\\\\nas\\train"\n' + CAMERA, "model: .*single quotes"),
    ],
)
def test_a_bad_config_names_the_file_the_key_and_the_cause(run_command, tmp_path, text, message):
    result = run_command("watch", write_config(tmp_path, text))
    assert result.status == 2
    assert re.search(rf"w\.toml: .*{message}", result.err), result.err
    assert "s3cret" not in result.err


def test_a_config_from_notepad_and_a_password_with_any_character(tmp_path, monkeypatch):
    monkeypatch.setenv("PW", "a@b/c#")
    monkeypatch.setenv("URL", "rtsp://bob:pw@yard/")
    text = 'out = "out"\n' + CAMERA.replace("s3cret", "${PW}") + '[cameras.b]\nsource = "${URL}"'
    (tmp_path / "w.toml").write_text(text, "utf-8-sig", newline="\r\n")
    config = read_config(tmp_path / "w.toml")
    addresses = [camera.source.address for camera in config.cameras]
    assert addresses == ["rtsp://ann:a%40b%2Fc%23@127.0.0.1:9/", "rtsp://bob:pw@yard/"]
    assert config.output_directory == tmp_path / "out"
    assert "bob:pw" not in repr(config)


def test_a_hash_is_escaped_in_a_password_and_nowhere_else(tmp_path):
    urls = '["json://ann:a#b@127.0.0.1:9/", "slack://a/b/c/#door/@ann"]'
    text = CAMERA.replace("s3cret", "a#b") + f"[[alerts]]\nnotify = {urls}"
    config = read_config(write_config(tmp_path, text))
    assert config.cameras[0].source.address == "rtsp://ann:a%23b@127.0.0.1:9/"
    assert config.rules[0].notify == ("json://ann:a%23b@127.0.0.1:9/", "slack://a/b/c/#door/@ann")


def test_a_glob_matches_below_a_config_directory_with_brackets(tmp_path):
    directory = tmp_path / "home[1]"
    (expected := directory / "2027-01-02/23/bedroom").mkdir(parents=True)
    config = read_config(write_config(directory, '[cameras.a]\nsource = "*/*/bedroom"'))
    pattern = config.cameras[0].source.path.relative_to(tmp_path)
    assert list(tmp_path.glob(str(pattern))) == [expected]


def test_the_timezone_reaches_each_rule(tmp_path):
    config = read_config(write_config(tmp_path, 'timezone = "Asia/Tokyo"\n' + ALERT))
    assert config.timezone == config.rules[0].timezone == ZoneInfo("Asia/Tokyo")


@pytest.mark.parametrize("relative_path", ["mount/w.toml", "mount/etc/w.toml"])
def test_a_config_on_a_missing_mount_is_no_usage_error(run_command, tmp_path, relative_path):
    (tmp_path / "mount").mkdir()
    assert run_command("watch", tmp_path / relative_path).status == 1
    assert run_command("watch", tmp_path / "mistyped.toml").status == 2


def test_an_io_error_is_transient(tmp_path):
    with pytest.raises(ResourceUnavailableError), attribute_errors(tmp_path, "out"):
        raise TimeoutError


def test_only_its_own_camera_waits_for_a_missing_mount(tmp_path):
    text = CAMERA + 'ca_file = "mount/ca.pem"\n[cameras.hall]\nsource = "mount/hall"'
    gate, hall = read_config(write_config(tmp_path, text)).cameras
    assert hall.resolve_source().path == tmp_path / "mount/hall"
    with pytest.raises(UsageError, match=r"ca\.pem"):
        gate.resolve_source()
    (tmp_path / "mount").mkdir()
    (tmp_path / "mount/ca.pem").touch()
    assert gate.resolve_source().ca_file == tmp_path / "mount/ca.pem"


@pytest.mark.parametrize(
    "pattern", ["docs/[aw]*.md", "examples/home.toml", "examples/frigate.toml"]
)
def test_the_documented_configs_are_valid_and_private(tmp_path, monkeypatch, pattern):
    paths = sorted(Path(__file__).parents[2].glob(pattern), reverse=True)
    text = "\n".join(path.read_text("utf-8") for path in paths)
    text = "\n".join(re.findall(r"```toml\n(.*?)```", text, re.DOTALL)) or text
    for name in re.findall(r"\$\{(\w+)\}", text):
        monkeypatch.setenv(name, "json://127.0.0.1:9/" if name == "ALERT_URL" else "secret")
    (tmp_path / "w.toml").write_text(text, "utf-8")
    config = read_config(tmp_path / "w.toml")
    assert config.server
    assert any(rule.lying_for for rule in config.rules)
    AlertService(config.path, config.rules, config.mqtt, ["gate"], ["Fall", "Run"])
    validate_rule_zones(config, {})
    services = [Apprise.instantiate(url) for rule in config.rules for url in rule.notify]
    assert all(service.mode == "private" for service in services if service.service_name == "ntfy")
    assert {rule.snapshot for rule in config.rules} == {"skeleton"}


@pytest.mark.parametrize("text", ['out = "out"\nmodel = "mount/model"\n', 'out = "w.toml/out"\n'])
def test_an_unavailable_model_or_output_is_no_usage_error(run_command, tmp_path, text):
    (tmp_path / "mount").mkdir()
    (tmp_path / "w.toml").write_text(text + CAMERA)
    result = run_command("watch", tmp_path / "w.toml")
    assert (result.status, "w.toml: " in result.err) == (1, True)
