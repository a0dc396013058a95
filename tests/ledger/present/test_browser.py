"""The pages in headless Chromium, with every free text as awkward as a user could make it."""

import csv
import shutil

import numpy as np
import pytest

from evalledger.ledger import Ledger, verify
from evalledger.ledger.present.pages.site import SECURITY_HEADERS, Site
from evalledger.ledger.present.pages.static import write_site
from evalledger.ledger.present.pages.verdicts import verdict_page
from evalledger.schemas.entries import Custody
from support.loopback import loopback
from support.pages import IDS, answers, truth

playwright = pytest.importorskip("playwright.sync_api")

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
QUIET += ["--disable-component-update", "--disable-sync"]

TITLE = '</title><script>document.title="ran"</script><img src=x> {{ 7 * 7 }} ' + "W" * 200
CLASSES = ['"><img src=x onerror=alert(1)>', "=SUM(A1:A9)", "W" * 300]
REGION = "</svg><iframe src=x></iframe>" + "W" * 200
REASON = "=1+1 <a href=x>[link](x)</a> | " + "W" * 200
NAME = "W" * 128

BOARD, SUBMISSION, VERDICT = "benchmarks/birds/index.html", "benchmarks/birds/submissions/4.html", "verdict.html"
PAGES = ["index.html", BOARD, SUBMISSION, "benchmarks/birds/submissions/5.html", VERDICT]

# The lowest WCAG contrast of any text against the backgrounds behind it.
LOWEST_CONTRAST = """() => {
  const rgba = text => [...text.match(/[\\d.]+/g).map(Number), 1].slice(0, 4);
  const behind = node => {
    if (!node) return [255, 255, 255];
    const top = rgba(getComputedStyle(node).backgroundColor);
    return behind(node.parentElement).map((under, at) => top[at] * top[3] + under * (1 - top[3]));
  };
  const linear = value => (value /= 255) <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4;
  const light = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
  const holdsText = node => [...node.childNodes].some(child => child.nodeType == 3 && child.data.trim());
  return Math.min(...[...document.body.querySelectorAll("*")].filter(holdsText).map(node => {
    const ratio = light(rgba(getComputedStyle(node)[node.ownerSVGElement ? "fill" : "color"])) / light(behind(node));
    return Math.max(ratio, 1 / ratio);
  }));
}"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser")
    labels, rules = truth(CLASSES), {"title": TITLE, "source_url": "javascript:alert(1)", "classes": CLASSES}
    with Ledger.init(folder / ".ledger", home=folder / "pins") as ledger:
        ledger.publish({"id": "birds", "task": "classification", "review": {}} | rules, items=labels)
        ledger.commit_truth("birds", labels | {"region": [REGION, "plain"] * 100})
        for name, wrong in (("best", 10), (NAME, 30), ("gone", 50), ("worst", 120)):
            hot = np.array(answers(wrong, CLASSES)["prediction"])[:, None] == CLASSES
            columns = dict(zip(CLASSES, (0.1 + 0.7 * hot).T.tolist(), strict=True))
            ledger.commit_predictions("birds", {"id": IDS} | columns, name=name)
        ledger.withdraw("birds", "gone", reason=REASON)
        corrected = labels | {"region": [REGION, "plain"] * 100, "label": [CLASSES[1], *labels["label"][1:]]}
        ledger.amend("birds", corrected, reason=REASON)
        ledger.reveal("birds", custody=Custody(REASON, REASON))
        write_site(ledger, folder / "site")
        verdict = verify(folder / "site/benchmarks/birds/bundle.zip", key=ledger.key, keep_reports=True)
    (folder / "site" / VERDICT).write_bytes(verdict_page(verdict))
    return folder / "site"


@pytest.fixture
def tab(browser):
    """A tab that notes its requests and complaints."""
    page = browser.new_page()
    page.requests, page.complaints = [], []
    page.on("request", lambda request: page.requests.append(request.url))
    page.on("console", lambda message: page.complaints.append(message.text))
    yield page
    page.close()


@pytest.mark.parametrize("path", PAGES)
def test_a_page_stands_alone_fits_any_screen_and_can_be_read(tab, site, path):
    tab.goto((site / path).as_uri())
    tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    for width in (320, 390, 810, 1280):
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
    backgrounds = set()
    for scheme in ("light", "dark"):
        tab.emulate_media(color_scheme=scheme)
        backgrounds.add(tab.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert tab.evaluate(LOWEST_CONTRAST) >= 4.5
    assert len(backgrounds) == 2
    assert tab.locator("h1").count() == 1
    assert tab.locator("script, img, iframe, [onerror], [href=x], [href^=javascript]").count() == 0
    assert (tab.requests, tab.complaints) == ([(site / path).as_uri()], [])


def test_users_text_stays_text(tab, site):
    expected = {BOARD: [TITLE, REASON, *CLASSES], SUBMISSION: [REGION, *CLASSES], VERDICT: [TITLE, REASON, REGION]}
    for path, texts in expected.items():
        tab.goto((site / path).as_uri())
        shown = tab.locator("body").text_content()
        assert [text for text in texts if text not in shown] == []
    with open(site / "benchmarks/birds/leaderboard.csv", encoding="utf-8-sig") as stream:
        assert {row["remark"] for row in csv.DictReader(stream)} == {"", f"withdrawn: {REASON}"}


def test_intervals_are_drawn_to_the_scale_in_the_heading(tab, site):
    tab.goto((site / BOARD).as_uri())
    table = tab.locator(".board").first
    scale, labels = table.locator(".scale").bounding_box(), table.locator(".scale text").all()
    first, last = float(labels[0].text_content()), float(labels[-1].text_content())
    reach = scale["width"] * float(labels[-1].get_attribute("x").rstrip("%")) / 100
    rows = table.locator("tbody tr").all()
    assert len(rows) == 3
    for row in rows:
        dot, line = (row.locator(shape).bounding_box() for shape in ("circle", "line"))
        pixels = (dot["x"] + dot["width"] / 2, line["x"], line["x"] + line["width"])
        written = [row.locator(".score").inner_text(), *row.locator(".range").inner_text().split(" to ")]
        drawn = [first + (last - first) * (x - scale["x"]) / reach for x in pixels]
        assert drawn == pytest.approx(list(map(float, written)), abs=0.005)


def test_served_under_a_prefix_with_no_javascript(browser, site):
    with Ledger(site.parent) as ledger:
        served = Site(ledger.store)

        def answer(path, _):
            found = served.get(path.removeprefix("/some/prefix/"))
            return (
                (200, SECURITY_HEADERS | {"Content-Type": found.media_type}, found.content) if found else (404, {}, b"")
            )

        with loopback(answer) as url:
            page = browser.new_page(java_script_enabled=False)
            page.goto(f"{url}/some/prefix/")
            page.click(".listing a")
            page.click(".winner a")
            assert page.url == f"{url}/some/prefix/benchmarks/birds/submissions/3.html"
            assert page.locator(".trail").evaluate("node => getComputedStyle(node).borderBottomWidth") == "1px"
            page.close()
