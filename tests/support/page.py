"""Writing an HTML report, traces that try it, and reading it in a Browser."""
from pathlib import Path

from support.command import perf_leak
from support.histories import editor
from support.script import Script

# The findings of editor(), in their order, and their colors.
COLORS = {"open_font": "--leak-0", "remember_undo": "--leak-1", "cache_glyph": "--bounded-0",
          "load_dictionary": "--one-off-0"}
NAMES = list(COLORS)


def beside_a_giant():
    """editor(), after a table from its start-up that is 50,000 times the smaller leak."""
    script = Script(comm="editor")
    script.exec()
    script.malloc(1 << 30, ["map_world", "start_up", "main"], address=1 << 40)
    script.lines += editor().lines
    return script


def store(callers=3):
    """40 seconds. new_row leaks 100 B for each caller at each step; log_line leaks 150 B, which is
    more than any one of those and less than all."""
    script = Script(comm="store")
    for step in range(80):
        script.time = step / 2
        for caller in range(callers):
            script.malloc(100, ["new_row", "insert", "commit", f"handler_{caller}", "main"])
        script.malloc(150, ["log_line", "tick", "main"])
    return script


def write_page(script, *options):
    perf_leak("analyze", "-", "--format", "html", "-o", "report.html", *options, stdin=str(script))
    return Path("report.html").resolve()


def show(page, view):
    button = page.one(f'#verdicts [data-key="{view}"]')
    if button.get_attribute("aria-pressed") != "true":
        button.click()


def open_all(browser, script, *options, **look):
    """With the findings of every verdict in view."""
    browser.open(write_page(script, *options), **look)
    show(browser, "all")
    return browser


def table(page):
    return page.texts("tr.finding .function")


def row(page, name):
    return page.all("tr.finding")[table(page).index(name)]


def chosen(page):
    return page.texts('[aria-current="true"] .function')


def facts(page):
    return dict(zip(page.texts("#detail dt"), page.texts("#detail dd")))


def action(page, key):
    return page.one(f'[data-key="{key}"]')


def frame(page, name):
    return page.one(f'#frames [aria-label="{name}"]')


def count_dots(places):
    columns = {x for x, _ in places}
    return sum(x - 1 not in columns for x in columns)


def height_at_the_end(page, color):
    """Of a band of the timeline, as a share of the canvas."""
    band = page.painted("#timeline", color)
    end = max((x for x, _ in band), default=0) - 2
    return sum(x == end for x, _ in band) / page.one("#timeline canvas").rect["height"]
