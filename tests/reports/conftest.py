import pytest

from agenttest_cli.viewer.app import make_app
from tests.support.agents import deploy
from tests.support.browser import browser_path, chromium


@pytest.fixture(autouse=True)
def clinic(folder):
    deploy(folder, "http://127.0.0.1/never-reached")


@pytest.fixture
def viewer(sdk, serve):
    return serve(app=make_app(sdk.runtime))


@pytest.fixture(scope="module")
def browser():
    """For one module, since Playwright keeps an event loop running in this thread."""
    if not browser_path():
        pytest.skip("Chromium is not on PATH.")
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser):
    """Any test fails if its page throws, opens a dialog, or asks for anything beyond loopback."""
    problems = []
    opened = browser.new_page()
    ours = ("http://127.0.0.1:", "file:", "data:", "blob:")
    opened.on("pageerror", problems.append)
    opened.on("dialog", problems.append)
    opened.on("request", lambda request: request.url.startswith(ours) or problems.append(request.url))
    yield opened
    opened.close()
    assert not problems
