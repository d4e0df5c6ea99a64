"""Headless Chromium, for the HTML report."""
import atexit
import functools
import os
import shutil

import pytest

QUIET = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage"]

TAB, ENTER, CONTROL, ESCAPE, END, UP, RIGHT, DOWN = (
    "\ue004\ue007\ue009\ue00c\ue010\ue013\ue014\ue015")

# The places, in CSS pixels from the canvas's corner, that are painted in a CSS variable's color.
FIND_COLOR = """
const [canvas, name] = arguments;
const hex = getComputedStyle(canvas).getPropertyValue(name).trim();
const wanted = [1, 3, 5].map((at) => parseInt(hex.substr(at, 2), 16)).concat(255);
const {data, width} = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
const found = [];
for (let at = 0; at < data.length; at += 4)
  if (wanted.every((value, i) => data[at + i] === value))
    found.push([at / 4 % width / devicePixelRatio, Math.floor(at / 4 / width) / devicePixelRatio]);
return found;
"""


@functools.cache
def chromium():
    """One for the whole run, since it takes seconds to start. Its driver gives it a new profile."""
    webdriver = pytest.importorskip("selenium.webdriver", reason="Selenium is not installed")
    program, driver_program = shutil.which("chromium"), shutil.which("chromedriver")
    if not program or not driver_program:
        pytest.skip("chromium and chromedriver are not on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    for flag in *QUIET, *["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    service = webdriver.chrome.service.Service(driver_program)
    driver = webdriver.Chrome(service=service, options=options)
    atexit.register(driver.quit)
    return Browser(driver, webdriver.ActionChains)


class Browser:
    def __init__(self, driver, actions):
        self.driver = driver
        self.actions = lambda: actions(driver, duration=0)
        self.run = driver.execute_script

    def look(self, width=1400, height=1500, scheme="light", scale=1):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": scale, "mobile": False})
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def open(self, path, fragment="", **look):
        self.driver.get("about:blank")
        self.look(**look)
        self.driver.get(path.as_uri() + fragment)
        # The page draws again once it knows its size, and a scroll bar may change that once more.
        for _ in range(4):
            self.driver.execute_async_script("requestAnimationFrame(arguments[0])")

    def complaints(self):
        """Script errors, and anything that the page's security policy had to refuse."""
        return [entry["message"] for entry in self.driver.get_log("browser")
                if entry["level"] == "SEVERE"]

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def one(self, selector):
        [found] = self.all(selector)
        return found

    def texts(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])]"
                        ".map((found) => found.textContent)", selector)

    def box(self, element):
        """Where it is in the window."""
        return self.run("return arguments[0].getBoundingClientRect()", element)

    def press(self, *keys):
        self.actions().send_keys(*keys).perform()

    def focused(self):
        return self.driver.switch_to.active_element

    def pasted(self):
        """What the clipboard holds."""
        field = self.run("return document.body.appendChild(document.createElement('textarea'))")
        field.send_keys(CONTROL, "v")
        return self.run("arguments[0].remove(); return arguments[0].value", field)

    def painted(self, section, color):
        return self.run(FIND_COLOR, self.one(f"{section} canvas"), color)

    def pointer_at(self, section, place):
        """Actions that start by moving to a place on the section's canvas."""
        box = self.box(self.one(f"{section} canvas"))
        actions = self.actions()
        actions.w3c_actions.pointer_action.move_to_location(round(box["x"] + place[0]),
                                                            round(box["y"] + place[1]))
        return actions
