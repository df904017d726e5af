"""What axe-core finds in the portal's open view, and what does not fit the window."""

from tests.support.browser import DESK, PHONE, TABLET

AXE = """async (options) => {
  const { violations } = await axe.run({ resultTypes: ["violations"], preload: false, ...options });
  return violations.map(({ id, nodes }) => `${id}: ${nodes.map(({ html }) => html.slice(0, 200))}`);
}"""
TOO_WIDE = """() => [...document.querySelectorAll("html, dialog, .card")]
  .filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.className || box.tagName)"""


def faults_of(portal):
    page, found = portal.page, []
    page.emulate_media(color_scheme="light")
    found += page.evaluate(AXE, {})
    page.emulate_media(color_scheme="dark")  # It changes nothing but colours.
    found += [f"dark {each}" for each in page.evaluate(AXE, {"runOnly": ["color-contrast", "link-in-text-block"]})]
    for size in (PHONE, TABLET, DESK):
        page.set_viewport_size(size)
        found += [f"{each} is too wide at {size['width']}" for each in page.evaluate(TOO_WIDE)]
    return found
