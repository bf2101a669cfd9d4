"""How soon the page shows a blind camera or a dead `watch`, and whether dark rooms count as blind.

    python benchmarks/watch_health.py page CLIP [--screenshots DIRECTORY]
    python benchmarks/watch_health.py footage DIRECTORY...

`page` needs Chromium. It darkens CLIP, and then turns it black, freezes it or covers it.
"""

import argparse
import os
import re
import shutil
import signal
import socket
import tempfile
import time
from contextlib import suppress
from itertools import chain
from pathlib import Path

import cv2
import numpy as np
from loopback_cameras import (
    FPS,
    CameraServer,
    darken_images,
    hold_image,
    read_images,
    run_command,
    write_camera_video,
)
from measure import print_row
from playwright.sync_api import Error, Page, expect, sync_playwright

from nightmoves.video.files import find_videos
from nightmoves.video.reader import VideoReader
from nightmoves.watching.blindness import BlindnessDetector

ONSET_SECONDS = 25
BLIND_SECONDS = 100
COVER_BLUR_PIXELS = 40
TOKEN = "token-of-this-benchmark"
FAULTS = ("black", "covered", "frozen")
VIEWPORTS = {"desktop": (1280, 900), "phone": (390, 844)}


def write_videos(clip: Path, directory: Path) -> None:
    images = read_images(clip)
    images = [*images, *hold_image(images[-1], ONSET_SECONDS)][: ONSET_SECONDS * FPS]
    sighted = list(darken_images(images))
    cover = cv2.GaussianBlur(images[0], (0, 0), COVER_BLUR_PIXELS)
    endings = {
        "working": darken_images(hold_image(images[-1], BLIND_SECONDS)),
        "black": darken_images(hold_image(np.zeros_like(cover), BLIND_SECONDS)),
        "covered": darken_images(hold_image(cover, BLIND_SECONDS)),
        "frozen": hold_image(sighted[-1], BLIND_SECONDS),
    }
    for name, ending in endings.items():
        if not (path := directory / f"{name}.ts").exists():
            write_camera_video(path, chain(sighted, ending))


def get_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def open_page(page: Page, port: int) -> Page:
    while not page.url.startswith("http"):
        with suppress(Error):
            page.goto(f"http://127.0.0.1:{port}/?token={TOKEN}")
        time.sleep(0.5)
    return page


def save_screenshots(page: Page, directory: Path | None, name: str) -> None:
    for device, (width, height) in VIEWPORTS.items() if directory else ():
        page.set_viewport_size({"width": width, "height": height})
        page.wait_for_timeout(2000)
        page.screenshot(path=directory / f"{name}-{device}.png", full_page=True)


def measure_page(arguments: argparse.Namespace) -> None:
    os.environ["NIGHTMOVES_TOKEN"] = TOKEN
    expect.set_options(timeout=90_000)
    ports = {"[server]": get_free_port(), "review": get_free_port()}
    with (
        tempfile.TemporaryDirectory() as directory,
        CameraServer(arguments.video_cache or Path(directory)) as server,
        sync_playwright() as playwright,
    ):
        write_videos(arguments.clip, server.video_directory)
        port = ports["[server]"]
        config = ['out = "out"', f'[server]\nport = {port}\npublic_url = "http://127.0.0.1:{port}"']
        config += [f'[[alerts]]\nlying_for = 10\nnotify = "json://{server.host}/"']
        config += [
            f'[cameras.{n}]\nsource = "http://{server.host}/{n}"' for n in ("working", *FAULTS)
        ]
        (config_path := Path(directory, "watch.toml")).write_text("\n".join(config))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        with run_command("watch", config_path) as watch:
            pages = {"[server]": open_page(browser.new_page(), port)}
            with run_command("review", Path(directory, "out"), "--port", ports["review"]):
                pages["review"] = open_page(browser.new_page(), ports["review"])
                print_row("Fault", "Page", "Seconds until it shows")
                for fault in FAULTS:
                    for name, page in pages.items():
                        notice = re.compile(rf"{fault} has been offline since .*{fault}")
                        expect(page.locator(".notice", has_text=notice)).to_be_visible()
                        onset_time = server.start_times[f"/{fault}"] + ONSET_SECONDS
                        print_row(fault, name, time.time() - onset_time)
                save_screenshots(pages["[server]"], arguments.screenshots, "blind")
                if arguments.screenshots and server.alerts:
                    (link_page := browser.new_page()).goto(server.alerts[0][1]["link"])
                    save_screenshots(link_page, arguments.screenshots, "link")
                    link_page.close()
                for fault, number in (("hung", signal.SIGSTOP), ("killed", signal.SIGKILL)):
                    watch.send_signal(signal.SIGCONT)
                    for page in pages.values():
                        expect(page.locator("#connection")).to_contain_text("offline")
                    watch.send_signal(number)
                    start_time = time.time()
                    for name, page in pages.items():
                        expect(page.locator("#connection")).to_contain_text("Not ")
                        print_row(f"watch is {fault}", name, time.time() - start_time)
                save_screenshots(pages["review"], arguments.screenshots, "dead")


def measure_footage(arguments: argparse.Namespace) -> None:
    print_row("Directory", "Clips", "Clips reported as blind", "Frames", "Frames withheld")
    for directory in arguments.directories:
        paths, blind_count, withheld_flags = find_videos(directory), 0, []
        for path in paths:
            detector, faults = BlindnessDetector(), []
            with VideoReader(path, threads=1) as reader:
                for frame in reader:
                    detector.push(frame, frame.time)
                    withheld_flags.append(detector.is_blind)
                    faults.append(detector.fault)
            blind_count += any(faults)
        print_row(directory.name, len(paths), blind_count, len(withheld_flags), sum(withheld_flags))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    page_parser, footage_parser = commands.add_parser("page"), commands.add_parser("footage")
    page_parser.add_argument("clip", type=Path)
    page_parser.add_argument("--screenshots", type=Path)
    page_parser.add_argument("--video-cache", type=Path, help="a directory that caches the videos")
    page_parser.set_defaults(measure=measure_page)
    footage_parser.add_argument("directories", type=Path, nargs="+")
    footage_parser.set_defaults(measure=measure_footage)
    arguments = parser.parse_args()
    arguments.measure(arguments)


if __name__ == "__main__":
    main()
