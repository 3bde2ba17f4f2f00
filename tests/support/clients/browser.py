"""The console in a real browser, which Playwright drives."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import BrowserContext, expect, sync_playwright

BROWSERS = {
    "chromium": ("chromium", "chromium-browser", "google-chrome", "chrome"),
    "firefox": ("firefox-esr", "firefox"),
}
"""Each browser's programs. The first is Debian's package."""
_LAUNCH = {"chromium": {"args": ["--disable-gpu"]}, "firefox": {"channel": "moz-firefox"}}
"""That channel speaks WebDriver BiDi, so that a Firefox with no patches of Playwright's will do."""


@contextmanager
def launched(name):
    programs = BROWSERS[name]
    found = (shutil.which(each) for each in (os.environ.get(name.upper(), ""), *programs))
    path = next(filter(None, found), None)
    assert path, (
        f"The console's tests need {name}. Install it (on Debian: apt-get install {programs[0]}), "
        f"or set {name.upper()} to its path."
    )
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright[name].launch(executable_path=path, **_LAUNCH[name])
        yield browser
        browser.close()


def type_over(field, text):
    """Playwright's `fill` leaves a number's field empty in Firefox."""
    field.clear()
    field.press_sequentially(text)


class Console:
    """One tab. `troubles` has each script error, breach of the CSP and request to another host."""

    def __init__(self, browser, url, **options):
        """`browser` may be a context, whose tabs share their connections and take no options."""
        usual = {"viewport": {"width": 1440, "height": 900}, "locale": "en-GB"}
        options = {} if isinstance(browser, BrowserContext) else usual | options
        self.page, self.troubles = browser.new_page(**options), []
        home = "/".join(url.split("/")[:3])
        self.page.on("pageerror", lambda error: self.troubles.append(error.stack))
        self.page.on("console", lambda m: "Policy" in m.text and self.troubles.append(m.text))
        self.page.on("request", lambda r: r.url.startswith(home) or self.troubles.append(r.url))
        self.page.goto(url)

    def __getitem__(self, id):
        return self.page.locator(f"#{id}")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def tab(self, id):
        self[f"{id}-tab"].click()
        return self[id]

    def find(self, words):
        self["search"].fill(words)
        self["search"].press("Enter")

    def ask(self, words):
        self.tab("chat").get_by_role("textbox").fill(words)
        self.page.keyboard.press("Enter")

    def pixels(self, colour):
        """How many of the picture's pixels have this colour of the palette."""
        return self.page.evaluate(_FIND, colour)["count"]

    def spot(self, colour):
        """One of them, from the picture's corner."""
        return self.page.evaluate(_FIND, colour)["spot"]


_FIND = """(name) => {
  const hex = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
  const [r, g, b] = [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
  const canvas = document.querySelector("#map canvas");
  const [map, own] = [canvas.closest("#map"), canvas].map((node) => node.getBoundingClientRect());
  const { data, width } = canvas.getContext("2d")
    .getImageData(map.x - own.x, map.y - own.y, map.width, map.height);
  const found = [];
  for (let at = 0; at < data.length; at += 4) {
    const off = Math.abs(data[at] - r) + Math.abs(data[at + 1] - g) + Math.abs(data[at + 2] - b);
    if (data[at + 3] > 200 && off < 12) found.push(at / 4);
  }
  return { count: found.length, spot: { x: found[0] % width, y: Math.floor(found[0] / width) } };
}"""
