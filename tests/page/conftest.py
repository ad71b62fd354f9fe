import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.outside import program

QUIET = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-quic", "--no-first-run", "--disable-gpu", "--disable-software-rasterizer"),
]
# The live page asks again after 2 s. Its other timers, and its pause after a slow answer, stay.
QUICK_POLLS = """{
  const later = setTimeout;
  window.setTimeout = (act, ms, ...more) => later(act, ms === 2000 ? 300 : ms, ...more);
}"""


OFFLINE = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.connectivity-service.enabled": False,
}


def pytest_generate_tests(metafunc):
    """To keep CI short, Firefox runs only the tests that are marked for it."""
    if "browser" in metafunc.fixturenames:
        names = ["chromium"] + ["firefox"] * bool(metafunc.definition.get_closest_marker("firefox"))
        metafunc.parametrize("browser", names, indirect=True, scope="module")


@pytest.fixture(scope="module")
def browser(request):
    """For one module at a time: Playwright's event loop would be in the way of other tests."""
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        if request.param == "firefox":
            path = program("firefox-esr", "firefox")
            options = {"channel": "moz-firefox", "firefox_user_prefs": OFFLINE}
            launched = playwright.firefox.launch(executable_path=path, **options)
        else:
            path = program("chromium", "chromium-browser", "google-chrome")
            launched = playwright.chromium.launch(executable_path=path, args=QUIET)
        yield launched
        launched.close()


@pytest.fixture(scope="module")
def shared_page(browser):
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    page.add_init_script(QUICK_POLLS)
    page.set_default_timeout(60_000)
    page.complaints, page.requests = [], []
    page.on("console", lambda said: said.type == "error" and page.complaints.append(said.text))
    page.on("pageerror", lambda error: page.complaints.append(error.stack))
    page.on("request", lambda request: page.requests.append(request.url))
    return page


@pytest.fixture
def page(shared_page):
    """Any error in its console fails the test."""
    shared_page.complaints.clear()
    yield shared_page
    assert shared_page.complaints == []
