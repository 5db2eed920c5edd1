"""The service's page, in headless Chromium. Set FACEDI_SCREENSHOTS to a folder to keep pictures of it."""

import os
import shutil
import time
from datetime import date, datetime, timedelta
from pathlib import Path

import pytest

playwright = pytest.importorskip("playwright.sync_api")
pytest.importorskip("fastapi")
pytest.importorskip("numba")
from tests import faces, walks  # noqa: E402
from tests.service import until  # noqa: E402
from tests.staged_door import StagedDoor  # noqa: E402

expect = playwright.expect
expect.set_options(timeout=30_000)  # on a slow machine

OFFLINE = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync".split()  # noqa: E501
MARKUP = '<img src=x onerror="document.title=1">Ada'
LONG_NAME = "María del Carmen Guadalupe Fernández de Córdoba y Álvarez de Toledo" + " von Hohenzollern" * 4
DESKTOP, PHONE, PHONE_ON_ITS_SIDE = ({"width": x, "height": y} for x, y in ((1180, 740), (375, 600), (740, 330)))
SAYS_SO_MS = 5000


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("needs Chromium on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def door(tmp_path):
    with StagedDoor(tmp_path) as staged:
        yield staged


@pytest.fixture
def page(browser, door):
    """Signed in as the owner. It must raise no error, run no name as code, and ask no other site for anything."""
    requests, errors = [], []
    with browser.new_context(viewport=DESKTOP, color_scheme="dark") as context:
        page = context.new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(f"{door.address}/#token={door.token}")
        expect(page.locator("#signal")).to_have_text("Live")
        assert door.token not in page.url
        yield page
        assert page.is_closed() or page.title() == "facedi"
    assert errors == [] and [url for url in requests if not url.startswith((door.address, "data:"))] == []


def keep_picture(page, name):
    if folder := os.environ.get("FACEDI_SCREENSHOTS"):
        page.screenshot(path=Path(folder) / f"{name}.png")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def begin(page, name):
    page.get_by_label("Name to enrol").fill(name)
    page.keyboard.press("Enter")
    expect(page.locator("#advice")).to_be_visible()


def pose(door):
    """They look around, and then stay."""
    frames = walks.looking_around(0)
    door.show(frames, then=frames[:1])


def test_a_person_is_enrolled_seen_and_removed(page, door):
    begin(page, MARKUP)
    pose(door)
    expect(page.locator("#advice")).to_contain_text("a little")
    keep_picture(page, "enrolling")
    expect(page.locator("#note")).to_contain_text(f"Enrolled {MARKUP}.")
    expect(page.get_by_label("Name to enrol")).to_be_focused()
    for place in ("#people", "#visits", "#faces"):
        expect(page.locator(f"{place} bdi").first).to_have_text(MARKUP)
    assert page.locator("#picture").evaluate("picture => picture.naturalWidth") == 320
    keep_picture(page, "named")

    button(page, f"Remove {MARKUP}").click()
    keep_picture(page, "removing")
    button(page, "Remove").click()
    expect(page.locator("#visits bdi").last).to_have_text("Removed person")
    expect(page.locator("body")).not_to_contain_text("Ada")


def test_cancelling_just_too_late_says_what_was_stored(page, door):
    begin(page, "Ada")
    own = {"id": door.client.get("/enrolment").json()["id"]}
    page.route("**/view?*", lambda route: None)
    page.wait_for_timeout(200)
    pose(door)
    until(lambda: door.client.get("/enrolment", params=own).json()["state"] == "done")
    button(page, "Cancel").click()
    expect(page.locator("#note")).to_contain_text("Too late to cancel: Ada was enrolled")


@pytest.mark.parametrize("can_say_so", [True, False])
def test_closing_the_tab_stops_its_enrolment(page, door, can_say_so):
    begin(page, "Ada")
    if not can_say_so:
        page.evaluate("window.onpagehide = null")
    with page.expect_event("close"):
        page.close(run_before_unload=True)
    until(lambda: door.client.get("/view").json()["enrolment"] is None, seconds=8)
    left = door.client.get("/enrolment").json()
    assert left is None if can_say_so else (left["state"], left["code"]) == ("failed", "abandoned")


def test_a_double_click_begins_one_enrolment(page, door):
    methods = []
    page.on("request", lambda request: "/enrolment" in request.url and methods.append(request.method))
    page.get_by_label("Name to enrol").fill("Ada")
    button(page, "Enrol").dblclick(delay=100)
    expect(page.locator("#advice")).to_be_visible()
    assert methods == ["POST"] and door.client.get("/enrolment").json()["state"] == "guiding"
    button(page, "Cancel").click()
    expect(page.locator("#note")).to_contain_text("Nothing was stored")
    assert door.client.get("/enrolment").json() is None


@pytest.mark.parametrize(
    ("choice", "names"), [("Stop", ["Ada"]), ("Rename", ["Eve"]), ("Enrol anyway", ["Ada", "Eve"])]
)
def test_a_known_face_under_a_second_name_gets_a_choice(page, door, choice, names):
    door.gallery.enroll("Ada", faces.scan(0))
    begin(page, "Eve")
    pose(door)
    expect(page.get_by_role("dialog")).to_contain_text("This face is enrolled as Ada")
    assert door.gallery.names() == ["Ada"]
    keep_picture(page, "choice")
    button(page, choice).click()
    expect(page.locator("#note")).to_contain_text("Nothing was stored" if choice == "Stop" else "Enrolled Eve")
    expect(page.locator("#people bdi")).to_have_text(names)


def test_a_long_name_is_whole_doubled_spaces_are_one_and_a_reload_is_clean(page, door):
    door.gallery.enroll(LONG_NAME, faces.scan(0))
    page.set_viewport_size(PHONE)
    begin(page, LONG_NAME.replace(" ", "  "))
    pose(door)
    expect(page.locator("#note")).to_contain_text("Enrolled")
    assert door.gallery.names() == [LONG_NAME]
    for place in ("#people", "#visits", "#faces"):
        name = page.locator(f"{place} bdi").first
        expect(name).to_have_text(LONG_NAME)
        assert name.evaluate("name => name.scrollWidth <= name.clientWidth")
    expect(page.locator("#faces bdi")).to_be_in_viewport(ratio=0.99)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    keep_picture(page, "long-name")

    page.reload()
    expect(page.locator("#people bdi")).to_have_count(1)
    expect(page.locator("#note")).to_be_empty()
    expect(page.get_by_label("Name to enrol")).to_have_value("")


def test_the_focus_stays(page, door):
    door.gallery.enroll("Ben", faces.scan(1))
    begin(page, "Ada")
    expect(page.get_by_label("Name to enrol")).to_be_focused()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#note")).to_contain_text("Cancelled")
    expect(button(page, "Cancel")).to_be_focused()

    button(page, "Remove Ben").focus()
    door.gallery.enroll("Abe", faces.scan(2))
    expect(page.locator("#people bdi")).to_have_count(2)
    expect(button(page, "Remove Ben")).to_be_focused()
    for key in ("Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#people bdi")).to_have_text(["Abe"])
    expect(page.locator("#people")).to_be_focused()


def test_on_a_phone_the_advice_is_on_the_screen_with_the_picture(page, door):
    door.show(walks.still(0))
    for size in (PHONE, PHONE_ON_ITS_SIDE):
        page.set_viewport_size(size)
        page.get_by_label("Name to enrol").evaluate("field => field.scrollIntoView()")  # as a keyboard does
        begin(page, "Ada")
        for part in ("#advice", "#picture", "#cancel"):
            expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
        keep_picture(page, f"phone-{size['width']}")
        button(page, "Cancel").click()
        expect(page.locator("#note")).to_contain_text("Cancelled")


def test_a_dropped_network_or_a_stalled_camera_is_told_and_no_visit_is_lost(page, door):
    door.store_visits(None)
    expect(page.locator("#visits li")).to_have_count(1)
    page.route("**/*", lambda route: None)  # no answer, and no reset
    expect(page.locator("#signal")).to_have_text("No connection", timeout=SAYS_SO_MS)
    keep_picture(page, "offline")
    door.store_visits(None, None)
    page.unroute_all()
    expect(page.locator("#visits li")).to_have_count(3)
    assert page.locator("#visits li").evaluate_all("rows => rows.map(row => row.dataset.id)") == ["3", "2", "1"]

    door.delivering.clear()
    expect(page.locator("#signal")).to_have_text("Camera stalled", timeout=SAYS_SO_MS)
    door.delivering.set()
    expect(page.locator("#signal")).to_have_text("Live")


def listen(page, door):
    """With the browser's own client for server-sent events."""
    page.set_extra_http_headers({"Authorization": f"Bearer {door.token}"})
    page.evaluate(
        """() => new Promise((opened) => {
            window.streamed = [];
            const stream = new EventSource("visits/stream");
            stream.onmessage = ({ data }) => streamed.push(JSON.parse(data));
            stream.onopen = opened;
        })"""
    )
    return lambda: page.evaluate("streamed")


def test_a_stream_that_is_lost_before_its_first_event_gets_the_missed_visits(page, door):
    door.store_visits(None)
    streamed = listen(page, door)
    door.stop()
    door.store_visits(None, None)
    door.start()
    until(lambda: [visit["id"] for visit in streamed()] == [2, 3])


def test_a_stranger_is_shown_while_waiting_and_streamed_at_shutdown(page, door):
    streamed, stranger = listen(page, door), walks.still(1)
    came = time.time()
    door.show(stranger)
    expect(page.locator("#waiting li")).to_contain_text("waiting since")
    keep_picture(page, "waiting")
    page.wait_for_timeout(2000)
    assert streamed() == []
    door.stop()
    (visit,) = until(streamed)
    assert visit["name"] is None and datetime.fromisoformat(visit["time"]).timestamp() == pytest.approx(came, abs=1.5)


def test_visits_are_searched_and_turned_through(page, door):
    door.gallery.enroll("Ada", faces.scan(0))
    door.store_visits(*["Ada", None, None] * 20)
    rows = page.locator("#visits li")
    expect(rows.first).to_have_attribute("data-id", "60")
    button(page, "Older").click()
    expect(rows).to_have_count(10)
    button(page, "Newer").click()
    expect(rows).to_have_count(50)
    page.get_by_label("Visits of").fill("Ada")
    expect(rows.locator("bdi")).to_have_text(["Ada"] * 20)
    page.get_by_label("Visits on").fill(str(date.today() - timedelta(days=2)))
    expect(rows).to_have_count(0)
    page.get_by_label("Visits on").fill(str(door.gallery.visits()[0].time.date()))
    expect(rows).to_have_count(20)


def test_names_and_picture_go_with_the_token(page, door):
    def sign_in(secret):
        expect(page.get_by_label("token")).to_be_focused()
        assert "Ada" not in page.content() and "data:image" not in page.content()
        page.keyboard.type(f"{secret}\n")

    door.gallery.enroll("Ada", faces.scan(0))
    door.store_visits("Ada")
    expect(page.locator("#visits bdi")).to_have_text("Ada")
    button(page, "Sign out").click()
    sign_in(door.tokens.add("board", ["identify"]))
    expect(page.get_by_role("alert")).to_contain_text("may not watch")
    keep_picture(page, "sign-in")
    sign_in(door.tokens.add("guard", ["watch"]))
    expect(page.locator("#visits bdi")).to_have_text("Ada")
    expect(page.locator("#enrol, #roster").locator("visible=true")).to_have_count(0)
    keep_picture(page, "watch-only")
    door.tokens.revoke("guard")
    expect(page.get_by_role("alert")).to_contain_text("revoked")
    sign_in(door.token)
    expect(page.locator("#people bdi")).to_have_text("Ada")
