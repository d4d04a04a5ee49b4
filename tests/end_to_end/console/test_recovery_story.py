"""An outage from start to end, in a browser, against a real `deltafiles serve`."""

import json
import re
import shutil

from playwright.sync_api import expect

from infra.local.template import PROJECT
from tests.support.served import eventually

EXAMPLE = PROJECT / "examples" / "csv"


def test_an_operator_recovers_from_an_outage_and_traces_a_file(page, served, listener, tmp_path):
    def visit(name):
        page.get_by_role("navigation", name="Pages").get_by_role("link", name=name).click()

    def press(name, within=page):
        within.get_by_role("button", name=name, exact=True).click()

    def choose_folder(path):
        with page.expect_file_chooser() as chooser:
            press("Choose a folder")
        chooser.value.set_files(path)

    for day in ("monday", "tuesday"):
        shutil.make_archive(tmp_path / day, "zip", EXAMPLE / "sales" / day)
    (tmp_path / ".DS_Store").write_text("left by the file manager")
    dialog, sink = page.get_by_role("dialog"), page.get_by_role("region", name="reports")
    listener.status = 503

    page.goto(served.url)
    page.get_by_role("link", name="Go to flows").click()
    press("Apply plan files")
    choose_folder(EXAMPLE / "flows")
    dialog.get_by_label("Variable reportsUrl").fill(listener.url)
    press("Apply", dialog)
    press("Start them")
    expect(page.get_by_text("Running", exact=True)).to_have_count(4)

    visit("Send files")
    choose_folder(tmp_path)
    press("Send 2 files")
    expect(page.get_by_role("heading", name="2 of 2 sent")).to_be_visible()

    visit("Errors")
    cause = page.get_by_role("row").filter(has_text="Unsuccessful HTTP POST: 503")
    expect(cause.get_by_role("cell", name="4", exact=True)).to_be_visible()

    visit("Flows")
    press("Pause reports")
    expect(sink).to_contain_text("Paused")

    visit("Errors")
    press("Resume", cause)
    expect(dialog).to_contain_text("4 of 4 matching DeltaFiles will change")
    press("Resume", dialog)
    expect(page.get_by_role("heading", name="4 of 4 done")).to_be_visible()

    visit("Overview")
    waiting = page.get_by_role("row").filter(has_text="paused until it is started")
    expect(waiting).to_contain_text(re.compile("reports.*4"))
    assert listener.delivered == []

    listener.status = 200
    visit("Flows")
    press("Start reports")
    eventually(lambda: len(listener.delivered) == 4)

    visit("Search")
    page.get_by_label("Name or did").fill("HARBOUR")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile(r"#/search\?name=HARBOUR$"))
    expect(page.get_by_role("heading", name="2 DeltaFiles")).to_be_visible()
    page.get_by_role("link", name="harbour").first.click()
    expect(page.get_by_role("button", name=re.compile("PostToReports attempt 2"))).to_be_visible()
    shown = json.loads(page.get_by_label("Preview").inner_text())
    assert shown in [json.loads(body) for body in listener.delivered]

    page.get_by_role("region", name="Made from").get_by_role("link").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(re.compile(r"day\.zip$"))
    expect(page.get_by_role("region", name="Children").get_by_role("link")).to_have_count(2)
