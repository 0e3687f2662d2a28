"""The viewer and the report, in a browser."""

import imageio.v3 as iio
import pytest

import jaxsal
from tests.helpers import gpano, painted, redness, spot, write_scenes

pytestmark = pytest.mark.slow


def test_the_viewer_by_keyboard_by_touch_and_after_going_back(tmp_path, cli, browser):
    iio.imwrite(tmp_path / "a.jpg", painted(spot(60, 20)), xmp=gpano())
    cli("predict", tmp_path / "a.jpg", "--save", "viewer", "--out", tmp_path)
    page = browser(tmp_path / "a.viewer.html")
    page.wait_for_function("photo.isLoaded() && map.isLoaded()")
    assert "map from lite" in page.inner_text("nav") and "share of all" in page.inner_text("nav")
    sizes = page.evaluate(
        "[...document.querySelectorAll('nav input, nav button')].map(e => e.offsetHeight)"
    )
    assert min(sizes) >= 44 and page.locator("#key").bounding_box()["width"] > 40

    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.ariaLabel").startswith("The panorama")
    assert page.locator("#focus").bounding_box()["height"] == 300
    start = page.evaluate("photo.getYaw()")
    page.keyboard.press("ArrowRight", delay=400)
    page.wait_for_function(f"photo.getYaw() > {start} + 1 && map.getYaw() == photo.getYaw()")
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.id") == "fade"

    page.fill("#fade", "0")
    page.goto("about:blank")
    page.go_back()
    page.wait_for_timeout(300)
    assert page.evaluate("fade.value == document.getElementById('map').style.opacity")


def test_a_small_report_is_ranked_explained_and_whole(tmp_path, browser):
    root = write_scenes(tmp_path / "data", "flat", val=3)
    models = {"a_model_with_a_rather_long_name": redness, "b": lambda image: image[..., 2]}
    evaluation = jaxsal.evaluate(models, root, metrics=["emd"])
    page = browser(evaluation.write(tmp_path) / "report.html")
    text, scores = page.inner_text("body"), evaluation.scores[next(iter(models))]["cc"]
    ranked = [name for _, name in sorted(zip(-scores, evaluation.images, strict=True))]
    assert page.locator("figcaption b").all_inner_texts() == ranked and "from best to worst" in text
    assert jaxsal.__version__ in text and "Kullback" in text and "information gain" not in text

    page = browser(
        jaxsal.evaluate(models, metrics=["emd", "threshold_auc"]).write(tmp_path) / "report.html"
    )
    page.evaluate("document.querySelector('.scrolls').scrollLeft = 999")
    assert 0 <= page.locator("th[scope=row]").first.bounding_box()["x"] < 30
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 700, "height": 990})  # A4 within its margins.
    overflowing = (
        "[...document.querySelectorAll('td, th, html')].filter(e => e.scrollWidth > e.clientWidth)"
    )
    assert page.evaluate(f"{overflowing}.length") == 0
