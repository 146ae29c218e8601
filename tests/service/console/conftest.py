import pytest

from tests.support.browser import CHROMIUM, chromium, watched_page
from tests.support.processes import require


# Playwright runs an event loop in this thread for as long as it is open, which other tests' own
# loops cannot share.
@pytest.fixture(scope="module")
def browser():
    require(CHROMIUM, "Chromium")
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    with watched_page(browser) as opened:
        yield opened
