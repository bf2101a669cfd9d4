"""`watch --check`: tries everything that a config names, and says why something fails."""

import ipaddress
import json
import shutil
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from urllib.parse import urlsplit

from nightmoves.alerts.apprise_target import create_apprise_targets
from nightmoves.alerts.config import MqttConfig
from nightmoves.alerts.mqtt_connection import MqttConnection
from nightmoves.alerts.rules import resolve_rule_labels
from nightmoves.alerts.target import AlertTarget
from nightmoves.core.errors import NightmovesError
from nightmoves.core.geometry import Box
from nightmoves.core.parallel import disable_opencv_threads
from nightmoves.core.storage import validate_output_directory
from nightmoves.events.zones import Zone
from nightmoves.report.skeletons import render_skeleton
from nightmoves.reviewing.server import ServerConfig, create_listener
from nightmoves.scanning.pipeline import AnalysisOptions
from nightmoves.store import Store, is_store_directory
from nightmoves.store.outbox import Alert
from nightmoves.video.images import encode_image
from nightmoves.watching.camera_check import check_camera, check_capacity, measure_person_cores
from nightmoves.watching.check_result import CheckResult
from nightmoves.watching.config import WatchConfig
from nightmoves.watching.liveness import send_ping
from nightmoves.watching.service import load_options, validate_rule_zones

_BROKER_TIMEOUT_SECONDS = 10.0
_TEST_TITLE = "Test alert from Nightmoves"
_TEST_BODY = "This address works. Nothing has happened."
_TEST_IMAGE_SIZE = (640, 360)
_TEST_BOX = Box(220, 150, 200, 100)


def run_checks(config: WatchConfig) -> Iterator[CheckResult]:
    """The call itself refuses a bad config, as `watch` would."""
    options = load_options(config)
    rules = resolve_rule_labels(config.path, config.rules, options.classes)
    targets = create_apprise_targets(config.path, rules)
    output_result, is_in_use, drawn_zones = _check_output(config)
    validate_rule_zones(config, drawn_zones)
    return _iter_results(config, options, targets, output_result, is_in_use=is_in_use)


def _iter_results(
    config: WatchConfig,
    options: AnalysisOptions,
    targets: dict[str, AlertTarget],
    output_result: CheckResult,
    *,
    is_in_use: bool,
) -> Iterator[CheckResult]:
    yield output_result
    # All cameras run at once, so that they load the machine as they will in `watch`.
    with disable_opencv_threads(), ThreadPoolExecutor(len(config.cameras)) as pool:
        person_cores = measure_person_cores(options)
        start_seconds = time.process_time()
        trials = list(pool.map(partial(check_camera, config, options), config.cameras))
        cpu_seconds = time.process_time() - start_seconds
    yield from (trial.result for trial in trials)
    yield check_capacity(trials, cpu_seconds, person_cores)
    image_urls = {url for rule in config.rules if rule.snapshot != "none" for url in rule.notify}
    for url, target in targets.items():
        yield _check_target(target, has_image=url in image_urls)
    if not config.rules:
        yield CheckResult("alerts", True, "there is no rule, so no alert will be sent")
    if config.mqtt:
        yield _check_broker(config.mqtt)
    if config.server:
        yield _check_server(config.server, is_in_use=is_in_use)
    if config.ping_url:
        cause = send_ping(config.ping_url)
        yield CheckResult("ping_url", not cause, cause or "it answered")


def _check_output(config: WatchConfig) -> tuple[CheckResult, bool, dict[str, list[Zone]]]:
    """Return the result, whether a `watch` is using the directory, and the zones drawn there."""
    directory, is_in_use, zones = config.output_directory, False, {}
    try:
        if is_store_directory(directory):
            with Store.open(directory) as store:
                is_in_use, zones = store.is_writer_running(), store.zones.get_zones_by_camera()
        else:
            validate_output_directory(directory, overwrite=False)
        parent = next(path for path in (directory, *directory.parents) if path.exists())
        with tempfile.TemporaryFile(dir=parent) as file:
            file.write(b"test")
        free_gigabytes = shutil.disk_usage(parent).free / 1e9
    except (NightmovesError, OSError) as error:
        return CheckResult("out", False, f"it cannot be used: {error}"), is_in_use, zones
    message = f"it is writable, with {free_gigabytes:.1f} GB free"
    if free_gigabytes < config.retention.gigabytes:
        message += f", which is less than retention.gigabytes={config.retention.gigabytes:g}"
    return CheckResult("out", True, message + "; a watch is using it" * is_in_use), is_in_use, zones


def _check_target(target: AlertTarget, *, has_image: bool) -> CheckResult:
    alert = Alert("test", target.name, "", time.time(), _TEST_TITLE, _TEST_BODY, kind="test")
    image = encode_image(render_skeleton(_TEST_IMAGE_SIZE, _TEST_BOX, None, caption="Test"))
    failure = target.send(alert, image if has_image else None, set())
    message = failure.cause if failure else "it accepted a test alert"
    return CheckResult(target.config_key, not failure, message)


def _check_broker(config: MqttConfig) -> CheckResult:
    topic = f"{config.topic}/test"
    payload = json.dumps({"kind": "test", "title": _TEST_TITLE, "body": _TEST_BODY})
    connection = MqttConnection(config, topic, {}, log_failures=False)
    cause = connection.send_test_message(topic, payload, _BROKER_TIMEOUT_SECONDS)
    return CheckResult("mqtt", not cause, cause or f"it accepted a message on {topic}")


def _check_server(config: ServerConfig, *, is_in_use: bool) -> CheckResult:
    url = urlsplit(config.public_url or "")
    is_direct_url = url.scheme == "http" and url.port == config.port
    if is_direct_url and _is_loopback(config.host) and not _is_loopback(url.hostname or ""):
        cause = 'only this machine can open the links; set host = "0.0.0.0"'
        return CheckResult("server", False, cause)
    try:
        create_listener(config).close()
    except OSError as error:
        message = "the running watch has its port" if is_in_use else str(error)
        return CheckResult("server", is_in_use, message)
    message = f"it can listen on {config.host}, port {config.port}"
    return CheckResult(
        "server",
        True,
        message + "; without public_url, alerts have no link" * (not config.public_url),
    )


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
