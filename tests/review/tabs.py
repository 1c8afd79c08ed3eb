"""One browser tab, with the same few calls in Chromium and in Firefox.

Playwright drives only its own build of Firefox, so the system's is driven by Selenium.
"""

import re
import shutil
import time
from contextlib import contextmanager

import pytest

PATIENCE = 60
_WATCH_FOR_ERRORS = """() => {
  window.faults = [];
  addEventListener("error", (event) => faults.push(event.message));
  addEventListener("securitypolicyviolation", (event) => faults.push(event.blockedURI));
  addEventListener("unhandledrejection", ({reason}) => {
    if (reason.name !== "Error") faults.push(`${reason} ${reason.stack}`);
  });
}"""
_VISIBLE = "[...document.querySelectorAll(selector)].filter((one) => one.checkVisibility())"


def eventually(look, wanted):
    deadline = time.monotonic() + PATIENCE
    while not wanted(found := look()):
        assert time.monotonic() < deadline, found
        time.sleep(0.05)
    return found


class Tab:
    def texts(self, selector):
        """Of the elements that can be seen."""
        return self.run(f"(selector) => {_VISIBLE}.map((one) => one.innerText ?? '')", selector)

    def text(self, selector):
        return " | ".join(self.texts(selector))

    def shows(self, selector, pattern=""):
        """Wait until an element that can be seen has this text, and give the text of all."""
        found = eventually(
            lambda: self.texts(selector), lambda texts: any(re.search(pattern, t) for t in texts)
        )
        return " | ".join(found)

    def settle(self):
        eventually(
            lambda: self.run("() => document.querySelector('#main').ariaBusy"), "false".__eq__
        )
        return self

    def press(self, *keys):
        """Each key in turn, as someone who waits for the page."""
        for key in keys:
            self.key(key)
            self.settle()

    def type(self, text):
        for letter in text:
            self.key(letter)

    def box(self, selector):
        self.shows(selector)
        script = f"""(selector) => {{
            const [element] = {_VISIBLE};
            element.scrollIntoView({{block: "center"}});
            return element.getBoundingClientRect().toJSON();
        }}"""
        return self.run(script, selector)

    def click(self, selector, times=1):
        box = self.box(selector)
        self.click_at(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, times)
        self.run("() => new Promise(requestAnimationFrame)")
        self.settle()

    def choose(self, selector, value):
        script = """([selector, value]) => {
            const field = document.querySelector(selector);
            field.value = value;
            field.dispatchEvent(new Event("input", {bubbles: true}));
        }"""
        self.run(script, [selector, value])

    def go(self, address):
        script = """(address) => new Promise((done) => {
            addEventListener("hashchange", () => done(), {once: true});
            location.hash = address;
        })"""
        self.run(script, str(address))
        return self.settle()


class ChromiumTab(Tab):
    def __init__(self, browser):
        self.page = browser.new_page()
        self.page.add_init_script(f"({_WATCH_FOR_ERRORS})()")
        self.run, self.load, self.close = self.page.evaluate, self.page.goto, self.page.close
        self.key = self.page.keyboard.press

    def resize(self, width, height):
        self.page.set_viewport_size({"width": width, "height": height})

    def click_at(self, x, y, times):
        self.page.mouse.click(x, y, click_count=times, delay=100 * (times - 1))

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=3)
        self.page.mouse.up()


class FirefoxTab(Tab):
    def __init__(self, driver):
        self.driver = driver

    def load(self, url):
        self.driver.get(url)

    def close(self):
        self.load("about:blank")

    def run(self, function, argument=None):
        return self.driver.execute_script(f"return ({function})(arguments[0])", argument)

    def resize(self, width, height):
        tab, size = self.driver.current_window_handle, {"width": width, "height": height}
        self.driver.browsing_context.set_viewport(context=tab, viewport=size)

    def key(self, key):
        from selenium.webdriver import Keys

        names = key.split("+") if len(key) > 1 else [key]
        keys = [k if len(k) == 1 else getattr(Keys, k.upper().replace("ARROW", "")) for k in names]
        with self._actions() as actions:
            for one in keys:
                actions.key_action.key_down(one)
            for one in reversed(keys):
                actions.key_action.key_up(one)

    def click_at(self, x, y, times):
        with self._actions() as actions:
            actions.pointer_action.move_to_location(x, y).click()
            for _ in range(times - 1):
                actions.pointer_action.pause(0.2).click()

    def drag(self, start, end):
        with self._actions() as actions:
            pointer = actions.pointer_action.move_to_location(*start).pointer_down()
            pointer.move_to_location(*end).pointer_up()

    @contextmanager
    def _actions(self):
        from selenium.webdriver.common.actions.action_builder import ActionBuilder

        yield (actions := ActionBuilder(self.driver, duration=0))
        actions.perform()


@contextmanager
def chromium():
    """Gives a function that opens a tab."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program)
        yield lambda: ChromiumTab(browser)


@contextmanager
def firefox():
    webdriver = pytest.importorskip("selenium.webdriver")
    program, bridge = (
        shutil.which("firefox-esr") or shutil.which("firefox"),
        shutil.which("geckodriver"),
    )
    if not (program and bridge):
        pytest.skip("needs firefox and geckodriver on PATH")
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = program, True
    options.add_argument("-headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(bridge)) as driver:
        driver.script.add_preload_script(_WATCH_FOR_ERRORS)
        yield lambda: FirefoxTab(driver)
