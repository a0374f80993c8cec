"""The status page, in headless Chromium."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from harness import free_address, scratch_folder, wait_until

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def start_browser(profile) -> webdriver.Chrome:
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.ignore_local_proxy_environment_variables()
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    for flag in [*FLAGS, *as_root, f"--user-data-dir={profile}"]:
        options.add_argument(flag)
    return webdriver.Chrome(options=options, service=Service(shutil.which("chromedriver")))


@pytest.fixture(scope="module")
def chromium():
    with scratch_folder() as profile, start_browser(profile) as browser:
        yield browser


@pytest.fixture
def browser(chromium):
    chromium.get("about:blank")
    chromium.get_log("browser")
    return chromium


def ask(browser, selector: str, expression: str = "node.innerText") -> list:
    """In one step, since the page replaces its nodes every second."""
    script = f"return [...document.querySelectorAll(arguments[0])].map(node => {expression})"
    return browser.execute_script(script, selector)


def open_page(browser, daemon, state: str) -> None:
    browser.get(f"http://{daemon.config['monitor']}/")
    wait_until(lambda: ask(browser, "#state") == [state], state)


def test_the_page_follows_traffic_and_says_when_the_daemon_has_gone(sluice, browser):
    daemon = sluice("tiers", monitor=free_address())
    open_page(browser, daemon, "Enforcing")
    assert "works alone" in ask(browser, "#kernel")[0]

    def charts_refusals() -> bool:
        daemon.post("/v1/links")
        heights = ask(browser, "#http .refused .curve", "node.getBBox().height")
        return any(heights) and ask(browser, "#http .figure.refused b") != ["0"]

    wait_until(charts_refusals, "refusals in the chart")
    assert ask(browser, "#http tbody td:first-child") == ["Over a limit"]
    assert ask(browser, "#routes td:first-child") == ["POST /v1/links", "/v1/**", "(no route)"]
    assert ask(browser, "#store .detail") == ["embedded · healthy"]
    assert browser.get_log("browser") == []

    daemon.stop()
    wait_until(lambda: ask(browser, "#state") == ["Not answering"], "the page to notice")


def test_markup_in_a_route_stays_text_and_no_other_script_runs(sluice, browser):
    route = {"match": "/a", "query": {"q": "<img/src=x/onerror=alert(1)></script>"}}
    open_page(browser, sluice(routes=[route], shadow=True, monitor=free_address()), "Shadow mode")

    assert route["query"]["q"] in ask(browser, "#routes td")[0]
    assert ask(browser, "img") == []
    with pytest.raises(Exception, match="TrustedHTML"):
        browser.execute_script("document.body.innerHTML = '<b>'")


def test_the_page_fits_a_phone_and_follows_the_colour_scheme(sluice, browser):
    routes = [{"match": "/" + "long" * 30}]
    phone = {"width": 340, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    open_page(browser, sluice(routes=routes, shadow=True, monitor=free_address()), "Shadow mode")
    assert ask(browser, "html", "node.scrollWidth <= node.clientWidth") == [True]

    def brightness(scheme: str) -> int:
        feature = {"name": "prefers-color-scheme", "value": scheme}
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [feature]})
        [colour] = ask(browser, "body", "getComputedStyle(node).backgroundColor")
        return int(colour.removeprefix("rgb(").split(",")[0])

    assert brightness("dark") < 50 and brightness("light") > 200
