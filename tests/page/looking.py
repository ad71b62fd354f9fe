"""Events to show, and how a reader finds figures on the page."""

from contextlib import nullcontext

import numpy as np
from playwright.sync_api import expect
from sklearn import metrics

from tests.support.processes import eventually

MARKUP = "</script><img src=x onerror=alert(1)><b>%{x}"

_random = np.random.default_rng(3)
LABELS = _random.random(1500) < 0.3
SHOPS = _random.choice(["north", "7", MARKUP], 1500)
SCORES = 1 / (1 + np.exp(-_random.normal(np.where(SHOPS == "7", 0.5, 2) * LABELS - 1)))
EVERYWHERE = SHOPS != ""
EVENTS = [
    {"model": MARKUP, "label": MARKUP if label else "ok", "score": score, "shop": shop}
    for label, score, shop in zip(LABELS, SCORES, SHOPS, strict=True)
]
RULE = {"name": "RecallLow", "metric": "recall", "window": "all", "below": 0.5, "min_events": 100}
SETTINGS = {
    "windows": ["all", 100],
    "segments": ["shop"],
    "alerts": [RULE | {"per": "shop", "annotations": {"runbook": "javascript:alert(1)"}}],
}

_PLACE_ON_THE_GRID = """dot => {
  const middle = (node, side) => {
    const box = node.getBoundingClientRect();
    return side === "x" ? box.x + box.width / 2 : box.y + box.height / 2;
  };
  return ["x", "y"].map(side => {
    const lines = [...dot.closest(".curve").querySelectorAll(`.${side}grid`)];
    const [zero, one] = [lines[0], lines.at(-1)].map(line => middle(line, side));
    return (middle(dot, side) - zero) / (one - zero);
  });
}"""


def expect_matrix(page, section, rows, threshold):
    cells = metrics.confusion_matrix(LABELS[rows], SCORES[rows] >= threshold, labels=[True, False])
    expect(page.locator(f"#{section} .matrix b")).to_have_text([f"{n:,}" for n in cells.flat])


def expect_rates(page, section, rows, threshold):
    labels, flagged = LABELS[rows], SCORES[rows] >= threshold
    for name, text in {
        "recall": f"{metrics.recall_score(labels, flagged):.1%}",
        "precision": f"{metrics.precision_score(labels, flagged):.1%}",
        "specificity": f"{metrics.recall_score(~labels, ~flagged):.1%}",
        "f1": f"{metrics.f1_score(labels, flagged):.3f}",
    }.items():
        expect(page.locator(f"#{section} [data-metric={name}]")).to_have_text(text)


def expect_figures(page, rows):
    expect_matrix(page, "confusion", rows, 0.5)
    expect_rates(page, "headline", rows, 0.5)
    auc = metrics.roc_auc_score(LABELS[rows], SCORES[rows])
    expect(page.locator("#headline [data-metric=roc_auc]")).to_have_text(f"{auc:.3f}")


def drag_line(page, to):
    """Drag it to a place from 0 to 1 on the axis; return the threshold that the page shows."""
    page.locator("#track").evaluate("track => track.scrollIntoView({block: 'center'})")
    track = page.locator("#track").bounding_box()
    page.locator("#handle").hover()
    page.mouse.down()
    page.mouse.move(track["x"] + to * track["width"], track["y"] + 50, steps=2)
    page.mouse.up()
    return float(page.locator("#handle").inner_text())


def expect_trial(page, rows, threshold):
    expect_matrix(page, "trial", rows, threshold)
    expect_rates(page, "trial", rows, threshold)
    labels, flagged = LABELS[rows], SCORES[rows] >= threshold
    recall, precision, false_alarms = flagged[labels], labels[flagged], flagged[~labels]
    for chart, point in {"roc": (false_alarms, recall), "pr": (recall, precision)}.items():
        drawn(page, chart, "true")
        place = page.locator(f"#{chart}-tried").evaluate(_PLACE_ON_THE_GRID)
        assert np.allclose(place, [values.mean() for values in point], atol=0.005)


def expect_names_as_text(page):
    for place in ("#model", "#segment", "#segments", "#confusion", "#score-legend", "#alerts"):
        expect(page.locator(place)).to_contain_text(MARKUP)
    expect(page.locator("#alerts")).to_contain_text("runbook: javascript:alert(1)")
    assert page.locator("img, a").count() == 0


def download(page, button):
    """Gives the text of the file that a button saves."""
    page.evaluate("window.saved = null")
    is_seen = page.context.browser.browser_type.name == "chromium"
    with page.expect_download() if is_seen else nullcontext() as file:
        page.get_by_role("button", name=button).click()
    if is_seen:
        return file.value.path().read_text()
    return eventually(lambda: page.evaluate("window.saved?.text()"))


def drawn(page, chart, expression):
    """Evaluates it on a chart, which is drawn once it is on the screen."""
    found = page.locator(f"#{chart}")
    expect(found).to_be_visible()
    found.scroll_into_view_if_needed()
    eventually(lambda: page.evaluate("id => !waiting.has(id)", chart))
    return found.evaluate(f"chart => {expression}")
