import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from sample_store import create_sample_store

from nightmoves.store import Store

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def sample_store_template(tmp_path_factory):
    return create_sample_store(tmp_path_factory.mktemp("sample_store"))


@pytest.fixture
def sample_store(sample_store_template, tmp_path):
    with Store.open(shutil.copytree(sample_store_template, tmp_path / "report")) as store:
        yield store


@pytest.fixture(scope="module")
def browser():
    if not (executable_path := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable_path)


@pytest.fixture
def page(browser):
    """A page in another time zone than any camera. An uncaught script error fails the test."""
    page = browser.new_page(timezone_id="Asia/Tokyo", viewport={"width": 800, "height": 720})
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert errors == []
