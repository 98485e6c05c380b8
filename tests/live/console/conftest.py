"""One browser for all these tests."""

import shutil

import pytest
from console_tab import Tab
from playwright.sync_api import sync_playwright

from fleetlearn.bench.live import BROWSER_FLAGS


@pytest.fixture(scope="package")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "These tests need Chromium: apt install chromium"
    with sync_playwright() as playwright:
        # A machine without a GPU would emulate one, which takes more time than all else here.
        flags = [*BROWSER_FLAGS, "--disable-gpu"]
        yield playwright.chromium.launch(executable_path=program, args=flags)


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
