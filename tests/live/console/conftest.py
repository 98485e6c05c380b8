"""One browser for all these tests."""

import shutil

import pytest
from console_tab import Tab
from playwright.sync_api import sync_playwright

FLAGS = [
    "--disable-background-networking",
    # A machine without a GPU would emulate one, which takes more time than all else here.
    "--disable-gpu",
    # Chromium draws parts of each window as web pages, at a second of CPU time for every tab.
    "--disable-features=InitialWebUI,WebUIReloadButton,WebUIOmniboxPopup,WebUIOmniboxAimPopup,"
    "WebUIOmniboxFullPopup,PreloadTopChromeWebUI",
]


@pytest.fixture(scope="package")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "These tests need Chromium: apt install chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def open_tab(browser, rig):
    tabs = []

    def open_one(name="first", link=None, **device):
        tabs.append(Tab(browser, link or rig.server.link(name), **device))
        return tabs[-1]

    yield open_one
    for tab in tabs:
        tab.context.close()
    assert not [fault for tab in tabs for fault in tab.faults]
