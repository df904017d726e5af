"""The portal in Chromium, as a partner uses it."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
DESK, TABLET, PHONE = ({"width": width, "height": 740} for width in (1280, 720, 390))
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]

# Counted in the page, a request is known from the moment at which the portal decides on it.
_WATCH_FETCH = """{
  const realFetch = fetch;
  // Preact runs its effects this way. On a busy machine, several frames can pass before a timer does.
  const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  Object.assign(window, { asked: 0, answered: 0 });
  window.fetch = async (...given) => {
    asked += 1;
    try {
      const response = await realFetch(...given);
      await response.clone().text();
      return response;
    } finally {
      answered += 1;
    }
  };
  // A view asks for its data up to two frames after it is drawn.
  window.rest = async () => {
    for (let calm = 0; calm < 3; calm = asked === answered ? calm + 1 : 0) await frame();
  };
}"""


@contextmanager
def chromium():
    """Its event loop runs in this thread, so keep it only for as long as it is needed."""
    if not CHROMIUM and not os.environ.get("CI"):
        pytest.skip("needs Chromium on the PATH")
    expect.set_options(timeout=15_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET)


class Portal:
    """One tab. On leaving, nothing may have been thrown, refused by the page's policy, or asked of another host."""

    def __init__(self, browser, api):
        self.api, self.url = api, f"{api}/portal"
        self.context = browser.new_context(viewport=DESK, locale="en-US", timezone_id="America/New_York")
        self.context.set_default_timeout(15_000)
        self.context.add_init_script(_WATCH_FETCH)
        self.page = self.context.new_page()
        self.main, self.dialog, self.heading = map(self.page.locator, ("main", "dialog", "h1"))
        self.health, self.rows = map(self.page.locator, (".health", ".deliveries li"))
        self.badge = self.page.locator(".title .badge")
        self.requested, self._complaints = [], []
        self.page.on("request", lambda request: self.requested.append(request.url))
        self.page.on("pageerror", lambda error: self._complaints.append(error))
        self.page.on("console", self._note)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self.context.close()
        if not failure:
            assert self._complaints == []
            assert [url for url in self.requested if not url.startswith((f"{self.api}/", "data:"))] == []

    def visit(self, address=""):
        """Within the page, if that is open."""
        here = self.page.url.partition("#")[0]
        response = self.page.goto((here if address and here.startswith(self.url) else self.url) + address)
        self.rest()
        return response

    def sign_in(self, key):
        self.field("API key").fill(key)
        self.page.keyboard.press("Enter")

    def rest(self):
        """Until every request has its answer, and that is drawn."""
        self.page.evaluate("rest()")

    def button(self, name):
        """The one in the dialog, if that is open."""
        return self.page.locator("dialog[open], body:not(:has(dialog[open]))").get_by_role(
            "button", name=name, exact=True
        )

    def link(self, name):
        return self.page.get_by_role("link", name=name, exact=True)

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def press(self, name):
        self.button(name).click()

    def choose(self, label):
        self.page.locator("label.choice", has=self.page.get_by_text(label)).locator("input").first.check()

    def shows(self, text, where=None):
        expect(where or self.main).to_contain_text(text, use_inner_text=True)

    def lists(self, sequences):
        expect(self.rows.locator(".sequence")).to_have_text([str(each) for each in sequences])

    def take_secret(self):
        secret = self.field("Signing secret").inner_text()
        self.press("I have saved it")
        return secret

    def _note(self, message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self._complaints.append(message.text)
