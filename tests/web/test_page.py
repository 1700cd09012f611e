import os
import re
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.conftest import with_line
from tests.harness.photos import log_jpeg, saved, stock, stock_jpeg
from woodqc.inspection.line import Line
from woodqc.inspection.rules import Rules
from woodqc.service.models import publish_model
from woodqc.service.revisions import apply_line
from woodqc.starters import starter_model
from woodqc_models.export.model_file import with_manifest
from woodqc_models.renderers.stocks import GRADES, render_stock

WOODQC = Path(sys.executable).with_name("woodqc")
MARKUP = "<img src=x onerror=alert(1)>\"'&amp;#?%_<b>.jpg"


def figured(figure):
    return saved(render_stock(3_000_000, figure=figure).photo)


def shows(page, name):
    expect(page.locator(".caption b")).to_have_text(name)
    page.wait_for_timeout(450)  # The page ignores a touch that comes sooner.


def button(page, name):
    return page.get_by_role("button", name=name)


def test_empty_states(page, site):
    page.goto(site.address)
    for link, text in (
        ("Live", "No photos yet"),
        ("Review", "Nothing waits"),
        ("History", "No photo came in this time"),
    ):
        page.get_by_role("link", name=link).click()
        expect(page.locator("main")).to_contain_text(text)


def test_a_chosen_file_shows_its_verdict_grade_and_range(page, site):
    page.goto(f"{site.address}/?line=stocks#history")
    expect(page.locator("#line")).to_have_value("stocks")
    page.set_input_files("#file", {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": figured(0.95)})
    expect(page.locator(".verdict h2")).to_contain_text("accept")
    result = site.get("lines/stocks/result", name="a.jpg")["result"]
    expect(page.locator(".verdict li")).to_have_text(result["reasons"])
    expect(page.locator("h3 strong")).to_have_text(result["grade"]["label"])
    expect(page.locator(".grades b")).to_have_text(list(GRADES))
    low, high = map(GRADES.index, result["grade"]["range"])
    expect(page.locator(".in-range b")).to_have_text(list(GRADES[low : high + 1]))


def test_a_dropped_file_and_the_camera_are_inspected(page, site):
    page.goto(site.address)
    expect(page.locator("main")).to_contain_text("No photos yet")
    dropped = page.evaluate_handle(
        """bytes => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([new Uint8Array(bytes)], "dropped.jpg"));
            return transfer;
        }""",
        list(saved(stock().photo.resize((100, 50)))),
    )
    page.dispatch_event("main", "drop", {"dataTransfer": dropped})
    shows(page, "dropped.jpg")
    button(page, "Camera").click()
    button(page, "Take the photo").click()
    shows(page, re.compile(r"camera-.*\.jpg"))
    expect(page.locator(".verdict")).to_contain_text("unfamiliar")


def test_layers_switch_and_the_photo_zooms_by_keyboard(page, site):
    result = site.send("a.jpg", log_jpeg(1), "logs")
    page.goto(site.address)
    shows(page, "a.jpg")
    expect(page.locator(".defects tr").first).to_contain_text("max 5%")
    layer = page.locator(".layer")
    expect(layer).to_have_js_property("naturalWidth", result["photo"]["width"])
    page.keyboard.press("s")
    expect(layer).to_have_attribute("src", re.compile("saliency"))
    page.keyboard.press("p")
    expect(layer).to_be_hidden()
    width = page.locator(".sheet").bounding_box()["width"]
    page.keyboard.press("+")
    assert page.locator(".sheet").bounding_box()["width"] == pytest.approx(1.6 * width, abs=1)
    page.keyboard.press("m")
    expect(page.locator(".reviewed")).to_contain_text("mask is wrong")


def test_live_follows_new_photos_unless_held_and_shows_an_item_together(page, site):
    page.goto(f"{site.address}/?line=stocks")
    site.send("7_left.jpg", figured(0.95))
    shows(page, "7_left.jpg")
    expect(page.locator(".item h3")).to_contain_text("1 of its 2 photos")
    button(page, "Hold").click()
    site.send("7_right.jpg", figured(0.02))
    expect(page.locator(".recent button")).to_have_count(2)
    shows(page, "7_left.jpg")
    button(page, "resume").click()
    shows(page, "7_right.jpg")
    expect(page.locator(".item h3 .badge")).to_contain_text("reject")
    expect(page.locator(".item button")).to_have_count(2)


def test_review_takes_the_worst_doubt_first_and_one_touch_each(page, site):
    line = site.handler.lines.get("stocks").line
    apply_line(site.store, line.model_copy(update={"rules": Rules(grades={"lowest": "3", "highest": "3"})}))
    site.handler.lines.get("stocks", 2)
    site.send("dark.jpg", saved(Image.new("RGB", (500, 250))))
    for name, figure in (("unsure.jpg", 0.5), ("sure.jpg", 0.02)):
        site.send(name, figured(figure))
    page.goto(f"{site.address}/?line=stocks#review")
    shows(page, "dark.jpg")
    expect(page.locator("#pending")).to_have_text("2")
    page.keyboard.press("r")
    shows(page, "unsure.jpg")
    button(page, "Grade 3,").click()
    expect(page.locator("main")).to_contain_text("Nothing waits")
    expect(page.locator("#pending")).to_be_hidden()
    dark, unsure = (site.get("lines/stocks/result", name=name)["reviews"] for name in ("dark.jpg", "unsure.jpg"))
    assert [(review["verdict"]) for review in dark] == ["reject"]
    assert [(review["verdict"], review["grade"]) for review in unsure] == [("accept", "3")]


def test_history_charts_searches_pages_and_opens_a_photo(page, site):
    for number in range(52):
        site.send(f"text{number}.txt", b"text")
    site.send("good.jpg", figured(0.95))
    page.goto(f"{site.address}/?line=stocks#history")
    expect(page.locator(".totals dd").first).to_have_text("53")
    expect(page.locator("figcaption")).to_contain_text(["Verdicts", "Grade mix", "Agreement"])
    expect(page.locator(".results tbody tr")).to_have_count(50)
    button(page, "Show more").click()
    expect(page.locator(".results tbody tr")).to_have_count(53)
    page.get_by_label("Name contains").fill("GOOD")
    page.keyboard.press("Enter")
    expect(page.locator(".results tbody tr")).to_have_count(1)
    button(page, "good.jpg").click()
    shows(page, "good.jpg")
    page.keyboard.press("a")
    expect(page.locator(".reviewed")).to_contain_text("accept")
    page.keyboard.press("Escape")
    expect(page.locator(".totals")).to_contain_text("1 of 1")
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert b"reject_rate" in download.value.path().read_bytes()


def test_errors_are_shown_and_the_page_recovers(page, site):
    page.goto(site.address)
    expect(page.locator("main")).to_contain_text("No photos yet")
    page.set_input_files("#file", {"name": "cut.jpg", "mimeType": "image/jpeg", "buffer": log_jpeg()[:9000]})
    expect(page.locator(".verdict")).to_contain_text(re.compile("failed.*cut off"))
    page.set_input_files("#file", {"name": "a.tmp", "mimeType": "image/jpeg", "buffer": b"x"})
    expect(page.locator("#fault")).to_contain_text("cannot name a photo")
    page.context.set_offline(True)
    expect(page.locator("#offline")).to_contain_text("out of date")
    site.send("later.jpg", log_jpeg(), "logs")
    page.context.set_offline(False)
    shows(page, "later.jpg")
    expect(page.locator("#offline")).to_be_hidden()


def test_names_full_of_markup_stay_text_in_every_view(page, site):
    site.send(MARKUP, stock_jpeg(), "logs")
    for view in ("live", "review", "history"):
        page.goto(f"{site.address}/#{view}")
        if view == "history":
            button(page, MARKUP).click()
        shows(page, MARKUP)
        expect(page.locator(".item h3")).to_contain_text(MARKUP.rpartition("_")[0])
        expect(page.locator(".sheet img").first).to_have_js_property("naturalWidth", 1000)
        assert page.locator("img[src=x]").count() == 0


@pytest.mark.parametrize("command", ["serve", "demo"])
def test_the_commands_serve_the_page_with_photos_arriving(page, folder, tmp_path, command):
    with_line(folder, "logs")
    options = ["--store", str(folder), "--port=0"] if command == "serve" else []
    environment = os.environ | {"BROWSER": "true"}  # The program that does nothing.
    with subprocess.Popen(
        [WOODQC, command, *options], cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            page.goto(next(line.split()[-1] for line in process.stderr if line.startswith("The page is at")))
            (folder.root / "uploads/logs").mkdir(parents=True, exist_ok=True)
            (folder.root / "uploads/logs/0001_top.jpg").write_bytes(log_jpeg())
            expect(page.locator(".recent")).to_contain_text("0001_top.jpg")
        finally:
            process.kill()


def test_a_converted_model_shows_no_range_and_no_saliency_that_it_lacks(page, site):
    graph, manifest = (
        onnx.load_from_string(starter_model("stocks-grader")),
        site.handler.lines.get("stocks").grader.manifest,
    )
    graph.graph.output.remove(next(output for output in graph.graph.output if output.name == "saliency"))
    bare = publish_model(site.store, with_manifest(graph, manifest.model_copy(update={"calibration": None})))
    apply_line(site.store, Line(name="bare", grader=bare.reference))
    site.send("a.jpg", stock_jpeg(), "bare")
    page.goto(f"{site.address}?line=bare")
    expect(page.get_by_text("range not measured")).to_be_visible()
    expect(page.locator(".in-range").or_(button(page, "Saliency"))).to_have_count(0)
