import random

import pytest
from playwright.sync_api import expect

from tests.bench.loading import load
from tests.integration.search.samples import deltafile, flow
from tests.support import flows

MARKUP = "<b id=\"markup\">R&amp;D</b> 'é'"


@pytest.fixture
def failing(hosted):
    """A stack in which every file ends in an error."""
    flows.source(hosted, "in", "raw")
    flows.transform(hosted, "check", "raw", "out", flows.action("error.Error", message=MARKUP))
    return hosted


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def test_names_causes_and_content_stay_text_and_fit_a_phone(page, failing):
    name = MARKUP + "x" * 150
    did = failing.ingest("in", MARKUP, name, {MARKUP: MARKUP}, "text/html")
    failing.catch_up()
    page.set_viewport_size({"width": 375, "height": 700})

    pages = {"": "Overview", "search": "Search", "errors": "Errors", f"deltafile/{did}": name}
    for place, title in pages.items():
        page.goto(f"{failing.url}/#/{place}")
        expect(page.get_by_role("heading", level=1)).to_have_text(title)
        expect(page.get_by_text(MARKUP).first).to_be_visible()
        assert page.locator("#markup").count() == 0, place
        assert page.evaluate("document.documentElement.scrollWidth") == 375, place
    expect(page.get_by_label("Preview")).to_have_text(MARKUP)


def test_a_name_cannot_pass_for_another_by_reordering_its_letters(page, failing):
    did = failing.ingest("in", name="a", metadata={"file": "cv\u202efdp.exe"})
    page.goto(f"{failing.url}/#/deltafile/{did}")
    page.get_by_role("button", name="IngressAction").click()
    expect(page.get_by_text(r"cv\u202efdp.exe").first).to_be_visible()


def test_a_reader_is_told_what_they_may_not_do(page, failing):
    did = failing.ingest("in")
    failing.catch_up()
    job = failing.graphql("""mutation { startBulkJob(input: {
        operation: REPLAY_AND_ACKNOWLEDGE, filter: {}}) { id } }""")["startBulkJob"]
    page.set_extra_http_headers({"X-User-Permissions": "DeltaFileMetadataView"})

    page.goto(f"{failing.url}/#/deltafile/{did}")
    expect(page.get_by_role("button", name="Resume")).to_be_disabled()
    expect(page.get_by_text("lacks the permission DeltaFileContentView")).to_be_visible()
    page.get_by_role("link", name="Flows").click()
    expect(page.get_by_text("lacks the permission FlowView")).to_be_visible()
    page.goto(f"{failing.url}/#/job/{job['id']}")
    expect(page.get_by_role("button", name="Stop")).to_be_disabled()


def test_a_mistyped_filter_is_refused_rather_than_widened(page, hosted):
    page.goto(f"{hosted.url}/#/search?sorce=in")
    expect(page.get_by_role("alert")).to_have_text("There is no filter called sorce")
    expect(page.get_by_role("button", name="Replay")).to_have_count(0)


def test_a_job_takes_only_the_ticked_files_and_can_be_stopped(page, failing):
    for name in ("a", "b", "c"):
        failing.ingest("in", name=name)
    failing.catch_up()
    dialog = page.get_by_role("dialog")

    page.goto(f"{failing.url}/#/search?stage=ERROR")
    for name in ("a", "c"):
        page.get_by_label(f"Tick {name}").press("Space")
    press(page, "Acknowledge")
    expect(dialog).to_contain_text("2 of 2 matching DeltaFiles will change")
    dialog.get_by_label("Reason").fill("known")
    dialog.get_by_label("DeltaFiles a second").fill("0.01")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Acknowledge job")).to_be_visible()
    press(page, "Stop")
    expect(page.get_by_role("button", name="Stop")).to_have_count(0)

    [job] = failing.graphql("{ bulkJobs { state reason ratePerSecond filter } }")["bulkJobs"]
    assert (job["state"], job["reason"], job["ratePerSecond"]) == ("CANCELLED", "known", 0.01)
    assert {failing.deltafile(did).name for did in job["filter"]["dids"]} == {"a", "c"}


def test_a_job_by_filter_takes_what_suits_it_and_no_more_than_was_shown(page, failing):
    flows.source(failing, "held", "raw", state="PAUSED")
    failing.ingest("held")
    failing.ingest("in")
    failing.catch_up()
    dialog = page.get_by_role("dialog")

    page.goto(f"{failing.url}/#/search")
    with page.expect_request(lambda request: "previewBulkJob" in (request.post_data or "")):
        press(page, "Resume")
    expect(dialog).to_contain_text("1 of 1 matching DeltaFile will change")
    press(dialog, "Resume")
    expect(page.get_by_role("heading", name="Resume job")).to_be_visible()

    [job] = failing.graphql("{ bulkJobs { filter limit } }")["bulkJobs"]
    assert job == {"filter": {"stage": "ERROR"}, "limit": 1}


def test_search_turns_one_page_at_a_time_and_keeps_its_place(page, hosted):
    load([deltafile(flow("t", "COMPLETE")) for _ in range(51)])
    pager = page.locator("footer")

    page.goto(f"{hosted.url}/#/search?since=9999d")
    pager.get_by_role("button", name="Next").evaluate(
        """async (next) => {
          next.focus();
          for (const twice of [1, 2]) await next.click();
        }"""
    )
    expect(pager).to_contain_text("Page 2")
    expect(pager).to_be_focused()  # Next is now disabled
    page.locator("tbody a").click()
    page.go_back()
    expect(pager).to_contain_text("Page 2")
    expect(page.locator("tbody a")).to_have_count(1)


def test_a_redraw_loses_neither_the_focused_row_nor_a_click(page, hosted):
    def fail(cause):
        hosted.ingest("in", metadata={"fail": cause})
        hosted.catch_up()

    def look_again():
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")

    flows.source(hosted, "in", "raw")
    flows.transform(hosted, "t", "raw", "out", flows.action("error.Error", metadataTrigger="fail"))
    for cause in ("common", "common", "rare"):
        fail(cause)
    page.goto(f"{hosted.url}/#/errors")
    resume = page.get_by_role("row", name="rare").get_by_role("button", name="Resume")
    resume.focus()
    fail("common")
    look_again()
    expect(page.get_by_role("cell", name="3", exact=True)).to_be_visible()
    expect(resume).to_be_focused()

    resume.hover()
    page.mouse.down()
    with page.expect_request_finished(lambda request: "Summary" in request.post_data):
        fail("common")
        look_again()
    page.evaluate("new Promise((drawn) => setTimeout(drawn, 100))")
    page.mouse.up()
    expect(page.get_by_role("dialog")).to_contain_text("rare")


def test_sending_waits_at_a_rate_limit_and_goes_on_after_stop(page, failing):
    failing.graphql("""mutation { setRestDataSourceRateLimit(name: "in",
        rateLimit: {unit: FILES, maxAmount: 1, durationSeconds: 60}) }""")
    shops = "Malmö".encode("cp1252")
    files = [{"name": name, "mimeType": "text/csv", "buffer": shops} for name in "ab"]

    page.goto(f"{failing.url}/#/send")
    page.get_by_label("Metadata for each file").fill("shop=1")
    page.locator("input[type=file]").first.set_input_files(files)
    with page.expect_response(lambda reply: reply.status == 429) as refused:
        press(page, "Send 2 files")
    assert "/uploads" in refused.value.url  # the gateway would alter text that is not UTF-8
    expect(page.get_by_role("heading", name="1 of 2 sent")).to_be_visible()
    press(page, "Stop")
    expect(page.get_by_text("Ready", exact=True)).to_be_visible()

    page.get_by_role("link", name="Jobs").click()
    page.get_by_role("link", name="Send files").click()
    expect(page.get_by_label("Metadata for each file")).to_have_value("shop=1")
    failing.clock.advance(61)
    press(page, "Send 1 file")
    expect(page.get_by_role("heading", name="2 of 2 sent")).to_be_visible()


def test_one_file_is_annotated_from_its_own_page(page, failing):
    did = failing.ingest("in")
    dialog = page.get_by_role("dialog")
    page.goto(f"{failing.url}/#/deltafile/{did}")
    press(page, "Annotate")
    dialog.get_by_label("Annotations").fill("ticket 12")
    press(dialog, "Annotate")
    expect(dialog.get_by_role("alert")).to_contain_text("key=value")

    dialog.get_by_label("Annotations").fill(" ticket = a=12 \n\n")
    with page.expect_response(lambda reply: "startBulkJob" in (reply.request.post_data or "")):
        press(dialog, "Annotate")
    failing.catch_up()
    expect(page.get_by_role("link", name="ticket: a=12")).to_be_visible()


def test_a_large_file_goes_in_by_upload_and_comes_back_whole(page, failing, tmp_path):
    sent = tmp_path / "größe.bin"
    sent.write_bytes(random.Random(1).randbytes(5_000_000))

    page.goto(f"{failing.url}/#/send")
    page.locator("input[type=file]").first.set_input_files(sent)
    press(page, "Send 1 file")
    page.get_by_role("link", name=sent.name).click()
    with page.expect_download() as download:
        press(page, "Download")

    assert download.value.path().read_bytes() == sent.read_bytes()


def test_a_mistake_in_a_plan_file_is_named_and_nothing_can_be_applied(page, hosted):
    plan = b"\xef\xbb\xbfname: in\r\ntype: REST_DATA_SOURCE\r\ntopik: raw\r\n"
    page.goto(f"{hosted.url}/#/flows")
    press(page, "Apply plan files")
    chosen = {"name": "in.yaml", "mimeType": "text/yaml", "buffer": plan}
    page.locator("input[type=file]").first.set_input_files(chosen)

    expect(page.get_by_role("alert")).to_contain_text("in.yaml: in: topik: no such field")
    expect(page.get_by_role("button", name="Apply", exact=True)).to_be_disabled()


def test_flows_that_form_a_cycle_are_drawn(page, failing):
    flows.transform(failing, "again", "out", "raw")
    page.goto(f"{failing.url}/#/flows")
    expect(page.get_by_role("region")).to_have_count(3)
    expect(page.locator(".edges path")).to_have_count(5)


def test_a_hidden_tab_asks_for_nothing(page, hosted):
    def set_hidden(hidden):
        page.evaluate(
            """hidden => {
              Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
              document.dispatchEvent(new Event("visibilitychange"));
            }""",
            hidden,
        )

    page.clock.install()
    page.goto(f"{hosted.url}/#/flows")
    expect(page.get_by_role("heading", name="No flows yet")).to_be_visible()
    set_hidden(True)
    page.evaluate(
        "() => { window.asked = 0; const f = fetch; fetch = (...a) => (asked++, f(...a)) }"
    )
    page.clock.run_for("05:00")
    assert page.evaluate("asked") == 0

    flows.source(hosted, "in", "raw")
    set_hidden(False)
    expect(page.get_by_role("region", name="in")).to_be_visible()
    assert page.evaluate("asked") > 0
