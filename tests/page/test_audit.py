"""The live page offers cases to label where it has no figure, in a real browser."""

from playwright.sync_api import expect


def test_the_offered_cases_give_the_figures_once_they_are_labeled(page, serve):
    server = serve(config="{windows: [1h], alerts: []}")
    server.post([{"id": n, "score": n / 1000} for n in range(1000)])
    page.goto(server.url)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download 100 cases").click()
    expect(page.locator("#audit")).to_contain_text("100 of 1,000 cases without a label")
    ids = [int(line.split(",")[0]) for line in download.value.path().read_text().split()[1:]]
    server.post([{"id": n, "label": int(n % 10 < n / 100)} for n in ids])
    expect(page.locator("#audit")).to_be_hidden()
