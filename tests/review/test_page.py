"""The page in Chromium, on made-up rows."""

import csv
import io
import shutil

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from retiscreen.fundus.lesions import LESION_KINDS
from retiscreen.io.files import Files
from retiscreen.review.pictures import outlines
from retiscreen.review.worklist import Worklist
from tests.packing import write
from tests.support import saved

pytestmark = pytest.mark.slow
SIZES = [(1440, 900), (1024, 768), (768, 1024)]
SPOTS = [(0.3, 0.3), (0.7, 0.3), (0.3, 0.7), (0.5, 0.5)]
"""Where each kind of lesion is drawn."""
COLOURS = [(0, 255, 230), (255, 150, 0), (255, 60, 255), (60, 255, 60)]
NAMES = [
    "</script><script>alert(1)</script>",
    '<img src="x.png" onerror="alert(2)">',
    '=HYPERLINK("x","y"), and',
    "{{ 7 * 7 }} &amp; <!-- 李",
]


def row(patient, eye, probability=0.1, **changes):
    cells = dict.fromkeys(["reason", "modified", "taken", "overlay", "outlines", *LESION_KINDS], "")
    cells |= {"image": f"/in/{patient}_{eye}.jpg", "patient": patient, "eye": eye, "status": "ok", "digest": "1-a"}
    cells |= {"probability": probability, "predicted_grade": 0, "threshold": 0.5, "photograph": "eye.png"}
    if probability and probability >= 0.5:
        cells |= {"predicted_grade": 2, "outlines": "eye.svg"} | dict.fromkeys(LESION_KINDS, 1)
    return cells | changes


CLINIC = [
    *[row("well", "left"), row("well", "right")],
    *[row("dark", "left", "", status="ungradable", reason="too dark", predicted_grade=""), row("dark", "right")],
    *[row("ill", "left"), row("ill", "right", 0.9), row("ill", "right", image="/in/ill_right_2.jpg")],
]


def folder_of(rows, folder):
    kinds = np.zeros((128, 128), np.uint8)
    for number, spot in enumerate(SPOTS, 1):
        cv2.circle(kinds, [round(128 * share) for share in spot], 3, number, cv2.FILLED)
    pictures = {"eye.png": saved(np.full((128, 128, 3), (60, 20, 10), np.uint8)), "eye.svg": outlines(kinds > 0, kinds)}
    return write(Worklist(pd.DataFrame(rows, dtype=object)).files(Files(), {"1": []}) | pictures, folder)


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def listed(page):
    return page.locator(".row > :first-child").all_text_contents()


def corrections(page):
    with page.expect_download() as download:
        press(page, "Control+s")
    return list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig"))))


def grades(page):
    return {one["image"].removeprefix("/in/"): one["grade"] for one in corrections(page)}


def outlined(page):
    """By its number, the box around each kind's colour on the screen: its centre and width, in shares of the view."""
    page.wait_for_function("() => [...document.querySelectorAll('.stage img')].every((image) => image.complete)")
    pixels = np.asarray(Image.open(io.BytesIO(page.locator(".active .viewer").screenshot())).convert("RGB"), int)
    side = min(pixels.shape[:2])
    found = {}
    for number, colour in enumerate(COLOURS):
        points = np.argwhere(np.abs(pixels - colour).max(-1) < 50)
        if len(points):
            y, x = ((points.min(0) + points.max(0) - pixels.shape[:2]) / 2) / side + 0.5
            found[number] = pytest.approx((x, y, np.ptp(points[:, 1]) / side), abs=0.025)
    return found


@pytest.mark.parametrize("size", SIZES)
def test_both_eyes_and_every_control_are_in_view_and_names_stay_text(browse, tmp_path, size):
    rows = [row(name, eye, 0.9, image=f"/in/{name}{eye}", reason=name) for name in NAMES for eye in ("left", "right")]
    page = browse(folder_of(rows, tmp_path / "a #folder?"), size)
    right, left = (viewer.bounding_box() for viewer in page.locator(".viewer").all())
    assert right["x"] + right["width"] <= left["x"]
    assert right["y"] == left["y"]
    assert min(right["width"], right["height"]) > 320
    boxes = page.locator("header > *, main button").evaluate_all("(all) => all.map((n) => n.getBoundingClientRect())")
    assert all(box["right"] <= size[0] and box["bottom"] <= size[1] for box in boxes)

    assert sorted(listed(page)) == sorted(NAMES)
    for name in listed(page):
        assert page.text_content("#summary h2") == name
        assert name in page.text_content(".active .answer")
        press(page, "3 u")
    saved_names = {one["patient"] for one in corrections(page)}
    assert saved_names == {f"'{name}" if name.startswith("=") else name for name in NAMES}


def test_grading_goes_from_the_most_urgent_on_and_can_be_undone(browse, tmp_path):
    page = browse(folder_of(CLINIC, tmp_path))
    assert listed(page) == ["ill", "dark", "well"]
    press(page, "4 1 0 2 z z 1 ArrowRight u")
    page.keyboard.down("3")
    page.keyboard.down("3")  # held down
    page.keyboard.up("3")
    expected = {"ill_right.jpg": "4", "ill_right_2.jpg": "1", "ill_left.jpg": "1"}
    assert grades(page) == expected | {"dark_left.jpg": "ungradable", "dark_right.jpg": "3"}

    press(page, "ArrowLeft Delete")
    page.get_by_title("Mild").first.dblclick()
    assert grades(page) == expected | {"dark_right.jpg": "1"}
    press(page, "ArrowUp ArrowUp 4")  # on to the next photograph that has no grade
    assert page.text_content(".active .eye-title .clipped") == "dark_left.jpg"
    press(page, "? 2")
    assert page.is_visible("#help")
    press(page, "Escape / 2")
    assert page.text_content("#progress") == "4 of 7 graded"


def test_filters_and_search(browse, tmp_path):
    page = browse(folder_of(CLINIC, tmp_path))
    press(page, "2 0 0 ArrowDown 3")
    for choice, expected in (("open", ["dark", "well"]), ("graded", ["ill"]), ("differs", ["well"])):
        page.select_option("#progress-filter", choice)
        assert listed(page) == expected
    page.select_option("#progress-filter", "any")
    page.fill("#search", "RIGHT_2")
    assert listed(page) == ["ill"]
    page.click("#decisions .retake")
    assert listed(page) == []
    press(page, "1 ArrowRight +")
    page.fill("#search", "")
    assert listed(page) == ["dark"]
    press(page, "Enter z")
    assert (page.text_content("#summary h2"), page.text_content("#progress")) == ("well", "3 of 7 graded")


def test_work_is_kept_for_this_folder_and_these_contents_only(browse, tmp_path):
    page = browse(folder_of(CLINIC, tmp_path / "a"))
    other_tab = browse(tmp_path / "a")
    press(page, "4 1 0")
    page.reload()
    assert (page.text_content("#summary h2"), page.text_content("#save")) == ("dark", "Save 3 new")
    other_tab.wait_for_selector("text=3 of 7 graded")
    assert browse(shutil.copytree(tmp_path / "a", tmp_path / "b")).text_content("#progress") == "0 of 7 graded"

    folder_of(
        [one | {"digest": "2-b"} if one["image"] == "/in/ill_right.jpg" else one for one in CLINIC], tmp_path / "a"
    )
    page.reload()
    assert grades(page) == {"ill_right_2.jpg": "1", "ill_left.jpg": "0"}


def test_outlines_lie_on_their_lesions_at_any_zoom_and_are_switched_by_kind(browse, tmp_path):
    page = browse(folder_of(CLINIC, tmp_path))
    width = 10 / 128
    assert outlined(page) == {number: (*spot, width) for number, spot in enumerate(SPOTS)}
    press(page, "m e")
    assert set(outlined(page)) == {1, 3}
    press(page, "o")
    assert not outlined(page)
    press(page, "s + +")
    view = page.locator(".active .viewer").bounding_box()
    page.mouse.move(view["x"] + 200, view["y"] + 200)
    page.mouse.down()
    page.mouse.move(view["x"] + 300, view["y"] + 200)
    page.mouse.up()
    assert outlined(page) == {3: (0.5 + 100 / min(view["width"], view["height"]), 0.5, 2.25 * width)}


def test_a_picture_that_cannot_be_seen_cannot_be_graded(browse, tmp_path):
    unreadable = row("a", "left", "", status="unreadable", reason="cut short", photograph="", predicted_grade="")
    page = browse(folder_of([row("a", "right", photograph="gone.png"), unreadable], tmp_path))
    page.wait_for_selector("text=The picture is not in this folder")
    press(page, "1 ArrowRight 1")
    assert page.is_disabled("#save")
    assert all("ERR_FILE_NOT_FOUND" in fault for fault in browse.faults)
    browse.faults.clear()


def test_ten_thousand_photographs_keep_the_page_small(browse, tmp_path):
    rows = [row(f"p{number}", eye, 1 - number / 5000) for number in range(5000) for eye in ("left", "right")]
    page = browse(folder_of(rows, tmp_path))
    assert page.locator("*").count() < 500
    page.locator("#patients").evaluate("(list) => list.scrollTo(0, list.scrollHeight)")
    page.get_by_title("p4999", exact=True).click()
    press(page, "2")
    assert page.locator("*").count() < 500
    assert grades(page) == {"p4999_right.jpg": "2"}
