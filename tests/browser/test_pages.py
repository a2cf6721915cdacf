"""What holds on every page: the builder's promises, the library, users' text, themes, and a service that is away."""

import gzip
import json
import re

import pytest
from playwright.sync_api import expect

from simcore.spec.edits import with_edits
from tests.support.dashboard import EXAMPLE_FILES, SMALL, Dashboard
from tests.support.servers import live_service

MARKUP = "<b>bold</b> <img src=x> & 'more'"


def test_an_example_is_one_click_from_a_light_first_page(dashboard):
    page, scripts = dashboard.page, []
    page.on("response", lambda response: response.url.endswith(".js") and scripts.append(response))
    page.goto("/")
    dashboard.check()
    assert 0 < sum(len(gzip.compress(script.body())) for script in scripts) < 400_000

    page.get_by_role("button", name="What does one slow GPU cost?").press("Enter")
    dashboard.await_job()
    expect(dashboard.stat("Step time")).to_contain_text("likely")


def test_the_form_and_the_yaml_stay_in_step_and_leave_no_jobs(dashboard):
    page, jobs = dashboard.page, dashboard.service.http.get("/jobs").json()
    page.goto("/new")
    dashboard.click("Pin as baseline")
    dashboard.field("NIC speed (Gbit/s), slider").press("ArrowLeft")
    expect(page.get_by_text("NIC speed: 400 Gbit/s to 200 Gbit/s")).to_be_visible()
    expect(dashboard.stat("Step time")).to_contain_text(re.compile(r"\+\d"))

    dashboard.click("YAML")
    text = dashboard.field("YAML").input_value()
    assert "nic_gbps: 200" in text
    dashboard.field("YAML").fill(text.replace("pp: 4", "pp: 8"))
    dashboard.check()
    dashboard.click("Form")
    expect(dashboard.field("Pipeline stages")).to_have_value("8")
    assert dashboard.service.http.get("/jobs").json() == jobs


def test_an_error_stands_beside_its_field_and_its_line(dashboard):
    dashboard.excuse("status of 422")
    dashboard.page.goto("/new")
    dashboard.field("Global batch").fill("many")
    expect(dashboard.field("Global batch")).to_have_accessible_description(re.compile("found 'many'"))
    dashboard.check()
    dashboard.click("YAML")
    expect(dashboard.field("YAML")).to_have_accessible_description(re.compile("Line 5: found 'many'"))
    dashboard.field("YAML").fill("workload:\n  kind: training\n  kind: transfer\n")
    expect(dashboard.field("YAML")).to_have_accessible_description(re.compile("Line 3: .*unique"))


def test_collectives_and_transfers_have_their_own_views(dashboard):
    dashboard.page.goto("/new")
    dashboard.click("Collective")
    expect(dashboard.rows("Strategies")).to_have_count(3)
    expect(dashboard.card("Bandwidth over size").locator("canvas")).to_be_visible()
    dashboard.check()
    dashboard.click("Transfer")
    expect(dashboard.card("Pages and commands")).to_contain_text("65,536 of 2 KiB")


def test_a_profiler_trace_is_shown_beside_its_replay(dashboard):
    dashboard.page.goto("/new")
    dashboard.drop(EXAMPLE_FILES / "profile-rank0.json")
    expect(dashboard.card("The trace and its replay")).to_contain_text(re.compile("Ranks present1 of .*Unexplained"))
    dashboard.click("Run and save")
    dashboard.await_job()
    dashboard.click("Timeline", "link")
    canvas = dashboard.page.locator(".timeline canvas")
    both = canvas.bounding_box()["height"]
    dashboard.click("Recorded")
    assert canvas.bounding_box()["height"] < both


def test_a_job_named_with_html_shows_as_text_and_can_be_renamed_and_deleted(dashboard):
    page = dashboard.page
    job = dashboard.open_job(with_edits(SMALL, {"name": MARKUP}))
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    expect(page).to_have_title(f"{MARKUP} · Traincast")
    dashboard.click("Export")
    with page.expect_download() as download:
        dashboard.click("Result as JSON", "link")
    assert json.loads(download.value.path().read_text())["gpus"] == 16

    page.goto("/library?q=bold")
    expect(dashboard.rows("jobs")).to_contain_text([MARKUP])
    expect(page.locator("main b, main img")).to_have_count(0)
    dashboard.click("Rename")
    dashboard.field("Name").fill("bolder")
    page.keyboard.press("Enter")
    expect(dashboard.rows("jobs")).to_contain_text(["bolder"])
    dashboard.click("Delete")
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_text("No jobs match")).to_be_visible()

    dashboard.excuse("status of 404")
    page.goto(f"/jobs/{job}")
    expect(page.get_by_role("heading", name="Not found")).to_be_visible()


def test_a_dropped_list_of_scenarios_becomes_a_batch(dashboard):
    dashboard.page.goto("/library/batches")
    dashboard.drop(("night.jsonl", f"{json.dumps(SMALL)}\nnot a scenario\n"))
    expect(dashboard.page.get_by_text("2 of 2, 1 failed")).to_be_visible()
    expect(dashboard.rows("Members")).to_contain_text(["Done", "Failed"])


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_other_pages_are_sound_at_1024_pixels(dashboard, scheme):
    page = dashboard.page
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": 1024, "height": 768})
    dashboard.open_job(SMALL, "operations")
    expect(page.locator("html")).to_have_attribute("data-theme", scheme)
    dashboard.check()
    for section in ("Forecast", "Studies", "Library", "Calibrate", "Accuracy", "API"):
        title = page.title()
        page.get_by_role("navigation", name="Sections").get_by_role("link", name=section).click()
        expect(page).not_to_have_title(title)
        dashboard.check()
    expect(page.get_by_role("button", name="POST /api/v1/previews")).to_be_visible()


def test_the_page_carries_on_when_the_service_is_back(dashboard):
    page = dashboard.page
    page.goto("/new")
    dashboard.click("Pin as baseline")
    dashboard.settle()
    dashboard.excuse("ERR_INTERNET_DISCONNECTED")
    page.context.set_offline(True)
    dashboard.field("Pipeline stages").fill("8")
    banner = page.get_by_text("The service cannot be reached")
    expect(banner).to_be_visible()
    page.context.set_offline(False)
    expect(banner).to_be_hidden()
    expect(dashboard.card("Peak memory by stage")).to_contain_text("stage 7")


def test_signing_in_with_a_token(browser, tmp_path):
    with live_service(tmp_path, tokens=True) as service, browser.new_context(base_url=service.url) as context:
        dashboard = Dashboard(context.new_page(), service)
        page = dashboard.page
        assert "unsafe" not in page.goto("/new").headers["content-security-policy"]
        dashboard.check()
        dashboard.excuse("status of 401")
        dashboard.field("Access token").fill("mistyped")
        dashboard.click("Sign in")
        expect(dashboard.field("Access token")).to_have_attribute("aria-invalid", "true")

        dashboard.field("Access token").fill(service.token)
        dashboard.click("Sign in")
        expect(dashboard.stat("Step time")).to_be_visible()
        assert [cookie["httpOnly"] for cookie in context.cookies()] == [True]
        assert page.evaluate("[document.cookie, localStorage.length, sessionStorage.length]") == ["", 0, 0]

        dashboard.click("Sign out")
        dashboard.field("Access token").fill(service.read_only_token)
        dashboard.click("Sign in")
        expect(page.get_by_text("Read-only", exact=True)).to_be_visible()
        expect(dashboard.stat("Step time")).to_be_visible()
        expect(page.get_by_role("button", name="Run and save")).to_be_disabled()
        assert dashboard.problems == []
