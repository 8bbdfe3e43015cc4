import shutil

import mne
import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import simbec

CHROMIUM = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on the PATH.")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a result's report, and fails if the page complains or asks for any other file."""
    page, trouble, path = browser.new_page(), [], tmp_path / "report.html"
    page.on("console", lambda message: trouble.append(message.text))
    page.on(
        "request",
        lambda request: (
            request.url.startswith(("data:", path.as_uri())) or trouble.append(request.url)
        ),
    )

    def show(result, *arguments, **settings):
        result.report(path, *arguments, **settings)
        page.goto(path.as_uri())
        return page

    yield show
    page.close()
    assert trouble == []


def test_the_table_and_the_panels_show(show, mixture, generator):
    data = mixture.data.copy()
    data[100:300, 1] = np.nan
    page = show(simbec.extract(data), data, remove=[1], positions=generator.normal(size=(8, 2)))
    assert page.locator("td.verdict").all_inner_texts() == ["good"] * 3
    assert "200 of 5,000 samples with a missing value" in page.inner_text("#notes")
    assert page.inner_text("#cleaning") == "Removed source 1"
    assert page.locator("svg.head").count() == 3
    assert (
        min(page.locator(".chart path").evaluate_all("all => all.map(p => p.getBBox().width)"))
        > 900
    )
    page.click("text='2'")
    assert page.locator("#source-2").bounding_box()["y"] < page.viewport_size["height"]
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_names_stay_text(show, mixture):
    name = '<img src=x onerror="alert(1)">{{7*7}}'
    result = simbec.extract(mixture.data, channel_names=[f"{name}{number}" for number in range(8)])
    page = show(result, mixture.data, keep=0, title=f"</title>{name}")
    assert page.title() == f"</title>{name}"
    assert name in page.inner_text("tbody")
    assert page.locator("img").count() == 1


def test_sounds_play_and_pictures_load(show, mixture):
    page = show(simbec.extract(mixture.data), rate=8000, audio=True, image_shape=(50, 100))
    page.wait_for_load_state("networkidle")
    durations = page.locator("audio").evaluate_all("all => all.map(a => a.duration)")
    assert durations == pytest.approx([0.625] * 3, abs=0.05)
    assert page.locator("img").evaluate_all("all => all.map(i => i.naturalWidth)") == [
        100,
        100,
        100,
        3,
    ]


def test_a_result_with_no_source_says_so(show, generator):
    assert "No source can be told" in show(
        simbec.extract(generator.normal(size=(900, 4)))
    ).inner_text("body")


def test_the_pulse_page_has_a_stroke_for_each_beat_and_names_stay_text(show):
    data, rate, times = simbec.datasets.abdomen(10)
    page = show(simbec.extract_pulses(data, rate, channel_names=[f"<img {n}>" for n in range(4)]))
    outlines = page.locator("#raster svg >> nth=0 >> path").evaluate_all(
        "all => all.map(p => p.getAttribute('d'))"
    )
    assert [each.count("M") for each in outlines[1:]] == [*map(len, times)]
    assert "<img 0>" in page.inner_text("#train-1")
    assert not page.locator("img").count()


def test_an_eeg_report_leads_with_labels_and_has_units_and_epochs(show):
    data, rate, names, _ = simbec.datasets.eeg()
    raw = mne.io.RawArray(1e-6 * data.T, mne.create_info(list(names), rate, "eeg"), verbose="error")
    result = simbec.extract(raw.set_annotations(mne.Annotations(np.arange(1, 58, 2), 0, "go")))
    page = show(result, raw, remove="eye,heart")
    assert page.locator("th").all_inner_texts()[:3] == ["source", "label", "confidence"]
    assert "heartbeats" in page.inner_text("#cleaning")
    blink = page.locator(f"#source-{result.labels.index('eye')}")
    assert all(part in blink.inner_text() for part in (": eye (", "µV at Fp", "29 events"))
    assert blink.locator(".ticks >> nth=2 >> span").all_inner_texts()[1:4] == ["4", "8", "13"]
    assert max(map(float, blink.locator(".plot >> nth=0 >> span").all_inner_texts())) >= 100


def test_the_study_page_leads_to_each_report(browser, command, tmp_path):
    for name in "<b>one #1", "two":
        np.save(tmp_path / f"{name}.npy", simbec.datasets.eeg(20).data)
    command("clean", tmp_path, "--rate", 250, "--remove", "eye", "-o", tmp_path / "out")
    page = browser.new_page()
    page.goto((tmp_path / "out/study.html").as_uri())
    assert "Cleaned 2 of 2" in page.inner_text("body")
    page.click("text='<b>one #1'")
    assert page.inner_text("h1") == "<b>one #1.npy"
    page.close()
