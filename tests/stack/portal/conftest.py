"""The portal over the real handlers on a virtual clock. `test_dev.py` takes it through a local stack."""

from pathlib import Path

import pytest

from tests.support.browser import Portal, chromium
from tests.support.gateway import gateway_event
from tests.support.waiting import eventually

EXAMPLES = Path(__file__).parents[3] / "examples"


class PortalOfWorld(Portal):
    def __init__(self, browser, world):
        super().__init__(browser, "https://api.test")
        self.world = world
        self.faults = {}
        """By path: what to do with a request instead of answering it."""
        self.context.clock.install(time=world.clock.now_ms() / 1000)
        self.context.route("**/*", self._intercept)

    def enter(self, view="", integration="acme", *, manage=True):
        """Signed in by a link, once the world has done what it has to do."""
        self.world.settle()
        self.page.goto(self.new_link(integration, manage=manage))
        self.visit(f"#/{view}")

    def new_link(self, integration="acme", **options):
        return f"{self.url}#token={self.world.admin.portal_link(integration, **options)['token']}"

    def wait(self, seconds):
        """Time passes for the world and the page."""
        self.world.run_for(seconds)
        self.context.clock.fast_forward(seconds * 1000)
        self.rest()

    def hold(self, path):
        """Returns a function that waits for the next request for `path`, and gives it, unanswered."""
        held = []

        def keep(route):
            del self.faults[path]
            held.append(route)

        def caught():
            # Requests are handled only during a call to the browser.
            return eventually(lambda: self.page.evaluate("0") or held)[0]

        self.faults[path] = keep
        return caught

    def answer(self, route):
        request = route.request
        answer = self.world.route(gateway_event(request.method, request.url, request.headers, request.post_data))
        route.fulfill(status=answer["statusCode"], headers=answer["headers"], body=answer["body"])

    def _intercept(self, route):
        self.faults.get(route.request.url.removeprefix(self.api).partition("?")[0], self.answer)(route)


@pytest.fixture(scope="package")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def portal(browser, world):
    with PortalOfWorld(browser, world) as tab:
        yield tab


@pytest.fixture
def catalog(world):
    world.admin.set_catalog((EXAMPLES / "catalog.json").read_text())
