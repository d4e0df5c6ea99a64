"""The HTML report, in a real browser."""
import re
import subprocess
from pathlib import Path

import pytest

from support.browser import chromium
from support.command import PERF_LEAK, analyze, perf_leak, site_in
from support.histories import editor, handles
from support.script import Script

ESCAPE, DOWN = "\ue00c", "\ue015"
SITES = ["open_font", "remember_undo", "cache_glyph", "load_dictionary"]
LIMIT = 5_000_000


@pytest.fixture
def browser():
    yield chromium()
    assert chromium().complaints() == []


def write_page(script, *options):
    perf_leak("analyze", "-", "--format", "html", "-o", "report.html", *options, stdin=str(script))
    return Path("report.html").resolve()


@pytest.fixture
def page(browser):
    browser.open(write_page(editor()))
    return browser


def table(page):
    return [name.split()[0] for name in page.texts("tbody .name")]


def frame(page, name):
    return page.one(f'#frames [aria-label="{name}"]')


def middle(places):
    """Of the column of places that has half of them on its left."""
    x = sorted(places)[len(places) // 2][0]
    column = sorted(y for other, y in places if other == x)
    return x, column[len(column) // 2]


def count_dots(places):
    columns = {x for x, _ in places}
    return sum(x - 1 not in columns for x in columns)


def assert_chosen_everywhere(page, name):
    assert page.one("#detail h2").text == name
    assert page.one('tbody [aria-current="true"] .name').text.split()[0] == name
    assert page.texts("#frames .chosen")[-1] == name
    assert page.one('#legend [aria-pressed="true"]:not(.rss)').text.endswith(name)
    for chart in "#timeline", "#scatter":
        solid = [site for i, site in enumerate(SITES) if page.painted(chart, f"--site-{i}")]
        assert solid == [name]


def test_the_page_is_self_contained(page):
    assert page.all("[src], [href]") == []
    assert page.run("return performance.getEntriesByType('resource')") == []
    assert "default-src 'none'" in page.one("meta[http-equiv]").get_attribute("content")


def test_the_verdict_and_the_first_leak_are_on_top(page):
    answer = page.one("h1").text
    assert answer.startswith("Leaking")
    assert answer in perf_leak("analyze", stdin=str(editor())).stdout
    assert page.texts("#verdicts button") == [
        "leak98.8 KiB2 sites", "undecided0 B0 sites", "bounded37.5 KiB1 site",
        "one-off29.3 KiB1 site"]
    assert page.texts("#detail li > :first-child")[:5] == [
        "open_font", "create_frame", "dispatch_event", "run_loop", "main"]
    facts = dict(zip(page.texts("#detail dt"), page.texts("#detail dd")))
    assert facts.items() >= {"Unfreed": "80.0 KiB in 20 blocks", "Growth": "2.0 KiB/s",
                             "Period": "2 s"}.items()
    assert table(page) == SITES
    assert not any(caveat.is_displayed() for caveat in page.all(".caveat, #warnings"))


def test_the_charts_are_to_scale(page):
    assert count_dots(page.painted("#scatter", "--site-0")) == 20
    assert count_dots([at for at in page.painted("#timeline", "--accent") if at[1] < 7]) == 20
    page.one("#legend .rss").click()
    bands = [page.painted("#timeline", f"--site-{i}") for i in range(4)]
    end = max(x for x, _ in bands[0]) - 2
    heights = [sum(x == end for x, _ in band) for band in bands]
    held = [81920, 19200, 38400, 30000]
    assert [h / sum(heights) for h in heights] == pytest.approx(
        [amount / sum(held) for amount in held], abs=0.02)
    widths = [frame(page, name).rect["width"] / frame(page, "all").rect["width"] for name in SITES]
    assert widths == pytest.approx([amount / sum(held) for amount in held], abs=0.005)


def test_rss_can_be_hidden(page):
    assert page.one("#legend .rss").text == "RSS growth, from 8.0 MiB"
    assert page.painted("#timeline", "--ink")
    page.one("#legend .rss").click()
    assert not page.painted("#timeline", "--ink")


@pytest.mark.parametrize("view", ["#timeline", "#scatter", "legend", "flame", "table"])
def test_choosing_a_site_in_one_view_shows_it_in_all(page, view):
    if view.startswith("#"):
        page.pointer_at(view, middle(page.painted(view, "--site-2"))).click().perform()
    elif view == "flame":
        frame(page, "cache_glyph").click()
    else:
        page.all("#legend button" if view == "legend" else "tbody tr")[2].click()
    assert_chosen_everywhere(page, "cache_glyph")

    page.actions().send_keys(ESCAPE).perform()
    assert page.all('[aria-current="true"]') == []
    assert all(page.painted("#scatter", f"--site-{i}") for i in range(4))


def test_the_address_names_the_chosen_site(page):
    site = site_in(analyze("-", stdin=str(editor())), "remember_undo")["id"]
    page.all("tbody tr")[0].click()
    page.actions().send_keys(DOWN).perform()
    assert page.driver.current_url.endswith(f"#{site}")
    page.open(Path("report.html").resolve(), f"#{site}")
    assert_chosen_everywhere(page, "remember_undo")


def test_a_dot_tells_its_size_and_time(page):
    dots = page.painted("#scatter", "--site-0")
    page.pointer_at("#scatter", max(dots)).perform()
    assert page.one("#tooltip").text == "4,096 bytes at 38.05 s\n#1 open_font"


def test_dragging_zooms_both_charts(page):
    first = min(page.painted("#scatter", "--site-0"))
    spacing = (max(page.painted("#scatter", "--site-0"))[0] - first[0]) / 19
    page.pointer_at("#timeline", (first[0] + 2.5 * spacing, 100)).click_and_hold().move_by_offset(
        round(5 * spacing), 0).release().perform()
    assert count_dots(page.painted("#scatter", "--site-0")) == 5
    page.one("#scatter .unzoom").click()
    assert count_dots(page.painted("#scatter", "--site-0")) == 20


def test_the_flame_graph_zooms_and_searches(page):
    page.one("#search").send_keys("RE")
    assert set(page.texts("#frames .match")) == {"create_frame", "remember_undo", "redisplay"}
    assert page.one("#matched").text == "136.3 KiB, 82.3%"
    frame(page, "dispatch_event").click()
    assert frame(page, "dispatch_event").rect["width"] == frame(page, "all").rect["width"]
    assert "redisplay" not in page.texts("#frames button")
    page.all("tbody tr")[2].click()
    assert "redisplay" in page.texts("#frames .chosen")


def test_a_verdict_filters_and_a_heading_sorts(page):
    page.all("th button")[5].click()
    assert table(page) == ["open_font", "cache_glyph", "load_dictionary", "remember_undo"]
    page.all("#verdicts button")[2].click()
    assert table(page) == ["cache_glyph"] == page.texts("#frames button")[-1:]
    assert not page.painted("#scatter", "--site-0") and not page.painted("#timeline", "--site-0")


def luminance(color):
    parts = [int(part) / 255 for part in re.findall(r"\d+", color)[:3]]
    linear = [p / 12.92 if p <= 0.04045 else ((p + 0.055) / 1.055) ** 2.4 for p in parts]
    return sum(weight * part for weight, part in zip((0.2126, 0.7152, 0.0722), linear))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_has_the_contrast_that_wcag_asks(browser, scheme):
    browser.open(write_page(editor()), scheme=scheme)
    card = luminance(browser.one("#sites").value_of_css_property("background-color"))
    assert (card < 0.1) == (scheme == "dark")
    for text in browser.all("h1, h2, .hint, .verdict, dt"):
        darker, lighter = sorted([card, luminance(text.value_of_css_property("color"))])
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5


def test_a_narrow_window_needs_no_sideways_scrolling(browser):
    script = editor()
    script.malloc(1 << 20, ["very_long_" * 100, "main"])
    browser.open(write_page(script), width=360)
    browser.all("tbody tr")[-1].click()
    for element in browser.all("html, .scroller, #detail"):
        assert element.get_property("scrollWidth") <= element.get_property("clientWidth")


def test_loss_is_on_top(browser):
    script = editor()
    script.lost(77)
    browser.open(write_page(script))
    assert "77 events" in browser.one("#warnings").text


def test_handles_are_counted_not_weighed(browser):
    browser.open(write_page(handles()))
    assert "30 handles" in browser.texts("#detail dd")
    assert count_dots(browser.painted("#scatter", "--site-0")) == 30
    assert not re.search(r"\d B\b|byte", browser.one("main").text)


def test_a_trace_without_times_plots_against_lines(browser):
    browser.open(write_page(re.sub(r" \d+\.\d{6}:", "", str(editor()))))
    assert not browser.one("#timeline").is_displayed()
    browser.pointer_at("#scatter", max(browser.painted("#scatter", "--site-0"))).perform()
    assert " at line " in browser.one("#tooltip").text


@pytest.mark.parametrize("size, is_freed", [(5, True), (0, False), (1 << 62, False)])
def test_a_single_block_breaks_nothing(browser, size, is_freed):
    script = Script()
    address = script.malloc(size, [])
    if is_freed:
        script.free(address)
    browser.open(write_page(script))
    assert len(browser.all("tbody tr")) == (not is_freed)
    assert not re.search("NaN|Infinity|undefined|null", browser.one("body").text)


def test_recursion_is_folded_and_a_deep_stack_cut(browser):
    script = Script()
    script.malloc(9, ["leaf", *["even", "odd"] * 30, *(f"f{i}" for i in range(1000)), "main"])
    browser.open(write_page(script))
    lines = browser.texts("#detail li > :first-child")
    assert lines[:4] == ["leaf", "even", "odd", "recursion: the last 2 frames, 30 times in all"]
    assert "[frames left out]" in lines and "main" in lines and len(lines) < 300


def test_sites_that_do_not_fit_are_accounted_for(browser):
    script = Script()
    for site in range(5000):
        script.malloc(1024, [f"{site}_{depth}_{'<' * 300}" for depth in range(3)])
    path = write_page(script)
    assert path.stat().st_size < LIMIT
    browser.open(path)
    listed = int(browser.one("#listed").text.split()[-1].replace(",", ""))
    left_out = f"{5000 - listed:,} more sites"
    assert f"{left_out} holding {(5000 - listed) / 1024:.1f} MiB" in browser.one("#left-out").text
    assert f"[{left_out}]" in browser.texts("#frames button")
    assert len(browser.all("tbody tr")) == 100
    browser.one("#more").click()
    assert len(browser.all("tbody tr")) == min(listed, 600)


def test_a_million_blocks_are_thinned_and_a_rare_leak_survives(browser, tmp_path):
    path = tmp_path / "report.html"
    with subprocess.Popen([PERF_LEAK, "analyze", "-", "--format", "html", "-o", path],
                          stdin=subprocess.PIPE, text=True) as analysis:
        for second in range(50):
            script = Script()
            script.time = second
            script.malloc(1 << 24, ["rare", "main"], address=(second + 1) << 40)
            analysis.stdin.write(str(script))
            head = f"a 700/700 {1000 + second}.5: probe_libc:malloc"
            analysis.stdin.write("".join(
                f"{head}: (1) bytes={16 + i % 999}\n{head}_ret: (1 <- 2) arg1={i + 1 << 10}\n"
                for i in range(second * 20000, (second + 1) * 20000)))
    assert analysis.returncode == 0 and path.stat().st_size < LIMIT
    browser.open(path)
    assert re.match(r"Thinned to [\d,]+ dots for 1,000,050 blocks", browser.one("#thinned").text)
    assert count_dots(browser.painted("#scatter", "--site-0")) == 50
    assert len(browser.all("*")) < 500
