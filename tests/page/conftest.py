import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.outside import program

QUIET = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-quic", "--no-first-run", "--disable-gpu", "--disable-software-rasterizer"),
]
# With `?quick` the live page asks again sooner than after 2 s. Charts off the screen are not drawn
# after a second. What it saves as a file is kept, since Playwright misses Firefox's downloads.
HOOKS = """{
  const [later, addressOf] = [setTimeout, URL.createObjectURL];
  window.timers = { 1000: 1e6, 2000: location.search === "?quick" ? 300 : 2000 };
  window.setTimeout = (act, ms, ...more) => later(act, timers[ms] ?? ms, ...more);
  URL.createObjectURL = (blob) => addressOf((window.saved = blob));
}"""
FIREFOX = {
    "focusmanager.testmode": True,  # a window that is not on a screen has no focus otherwise
    "fission.autostart": False,  # one process for all pages starts sooner
    "dom.ipc.processPrelaunch.enabled": False,
    "browser.download.alwaysOpenPanel": False,
    "browser.download.folderList": 2,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.connectivity-service.enabled": False,
}


@pytest.fixture(scope="package", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    """For this package only: Playwright's event loop would be in the way of other tests."""
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        if request.param == "firefox":
            path = program("firefox-esr", "firefox")
            prefs = FIREFOX | {"browser.download.dir": str(tmp_path_factory.mktemp("downloads"))}
            options = {"channel": "moz-firefox", "firefox_user_prefs": prefs}
            launched = playwright.firefox.launch(executable_path=path, **options)
        else:
            path = program("chromium", "chromium-browser", "google-chrome")
            launched = playwright.chromium.launch(executable_path=path, args=QUIET)
        yield launched
        launched.close()


@pytest.fixture(scope="package")
def shared_page(browser):
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    page.add_init_script(HOOKS)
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
    shared_page.requests.clear()
    yield shared_page
    assert shared_page.complaints == []


@pytest.fixture
def without_charts(page):
    """Loading the chart library is most of the time of a test that reads only text."""
    library = {"body": "window.Plotly = {react() {}};", "content_type": "text/javascript"}
    page.route("**/plotly.js*", lambda route: route.fulfill(**library))
    yield
    page.unroute("**/plotly.js*")
