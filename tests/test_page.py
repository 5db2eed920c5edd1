"""The service's page, in headless Chromium. Set FACEDI_SCREENSHOTS to a folder to keep pictures of it."""

import os
import shutil
from pathlib import Path

import pytest

from tests.service import serving

playwright = pytest.importorskip("playwright.sync_api")
pytest.importorskip("fastapi")
pytest.importorskip("numba")
expect = playwright.expect

OFFLINE = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync".split()  # noqa: E501
NAME = '<img src=x onerror="document.title=1">Ada'
ONE_DEMO_MS = 120_000  # on a slow machine


@pytest.fixture
def page():
    if (chromium := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("needs Chromium on the PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=OFFLINE)
        yield browser.new_page(viewport={"width": 1180, "height": 740}, color_scheme="dark")
        browser.close()


def keep_picture(page, name):
    if folder := os.environ.get("FACEDI_SCREENSHOTS"):
        page.screenshot(path=Path(folder) / f"{name}.png")


def test_a_person_is_enrolled_seen_and_removed(page, tmp_path):
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    with serving(tmp_path, "demo") as service:
        page.goto(service.address)
        page.get_by_label("token").fill("not-the-token")
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_role("alert")).to_contain_text("not this service's token")
        keep_picture(page, "sign-in")

        page.goto(f"{service.address}/#token={service.token}")
        expect(page.locator("#signal")).to_have_text("Live")
        assert service.token not in page.url
        page.get_by_label("Name").fill(NAME)
        page.get_by_role("button", name="Enrol").click()
        expect(page.locator("#advice")).to_contain_text("a little", timeout=ONE_DEMO_MS)
        keep_picture(page, "enrolling")
        expect(page.locator("#note")).to_have_text(f"Enrolled {NAME}.", timeout=ONE_DEMO_MS)
        expect(page.locator("#people bdi")).to_have_text([NAME])

        expect(page.locator("#visits bdi", has_text=NAME).first).to_be_visible(timeout=ONE_DEMO_MS)
        page.locator(".face.named", has_text=NAME).wait_for(timeout=ONE_DEMO_MS)
        assert page.locator("#picture").evaluate("picture => picture.naturalWidth") == 320
        keep_picture(page, "named")

        page.get_by_role("button", name=f"Remove {NAME}").click()
        keep_picture(page, "removing")
        page.get_by_role("dialog").get_by_role("button", name="Remove").click()
        expect(page.locator("#people li")).to_have_count(0)
        expect(page.locator("#visits bdi", has_text=NAME)).to_have_count(0)
        expect(page.locator(".face.named")).to_have_count(0)
    expect(page.locator("#signal")).to_have_text("No connection")
    assert page.title() == "facedi" and errors == []
    assert [url for url in requests if not url.startswith((service.address, "data:"))] == []
