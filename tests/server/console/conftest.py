from pathlib import Path

import pytest

from clients.browser import BROWSERS, Console, launched


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker("browser")


@pytest.fixture(scope="package", params=BROWSERS)
def browser(request):
    with launched(request.param) as running:
        yield running


@pytest.fixture
def visit(browser):
    """Opens a tab. The test fails if any of its tabs had a script error or left the server."""
    tabs = []

    def visit(url, **options):
        usual = {"reduced_motion": "reduce", "viewport": {"width": 1280, "height": 800}}
        tabs.append(Console(browser, url, **usual | options))
        return tabs[-1]

    yield visit
    for tab in tabs:
        tab.page.context.close()
    assert [trouble for tab in tabs for trouble in tab.troubles] == []
