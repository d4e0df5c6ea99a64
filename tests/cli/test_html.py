"""What the HTML report says, in a real browser."""
import re
import subprocess
from pathlib import Path

import pytest

from support.command import PERF_LEAK, perf_leak
from support.histories import editor, handles
from support.page import (NAMES, action, chosen, count_dots, facts, frame, height_at_the_end,
                          open_all, row, show, store, table, write_page)
from support.script import Script

LIMIT = 5_000_000


def text_of(script, *options):
    return perf_leak("analyze", *options, stdin=str(script)).stdout


def test_the_page_is_self_contained(browser):
    browser.open(write_page(editor()))
    assert browser.all("[src], [href]") == []
    assert browser.run("return performance.getEntriesByType('resource')") == []
    assert "default-src 'none'" in browser.one("meta[http-equiv]").get_attribute("content")


def test_the_verdict_and_the_first_leak_are_on_top(browser):
    browser.open(write_page(editor()))
    answer = browser.one("h1").text
    assert " leaks " in answer and answer in text_of(editor())
    assert browser.texts("#verdicts button") == [
        "all165.5 KiB4 findings", "leak98.8 KiB2 findings", "undecided0 B0 findings",
        "bounded37.5 KiB1 finding", "one-off29.3 KiB1 finding"]
    assert browser.texts("#detail li > :first-child")[:5] == [
        "open_font", "create_frame", "dispatch_event", "run_loop", "main"]
    assert facts(browser).items() >= {"Unfreed": "80.0 KiB in 20 blocks", "Growth": "2.0 KiB/s",
                                      "Period": "2.0 s"}.items()
    assert table(browser) == NAMES[:2]
    assert browser.one("#listed").text == (
        "2 findings holding 98.8 KiB. Outside this view: 2 findings holding 66.8 KiB.")
    browser.one("#show-all").click()
    assert table(browser) == NAMES
    assert not any(caveat.is_displayed() for caveat in browser.all(".caveat, #warnings"))


def test_a_suspect_is_in_view_at_first(browser):
    script = Script()
    script.malloc(1 << 20, ["load_table", "main"], address=1 << 40)
    for step in range(400):
        script.time = step / 10
        script.malloc(8, ["lose", "tick", "main"])
        if int(200 * 0.995 ** step) > int(200 * 0.995 ** (step + 1)):
            script.malloc(4000, ["fill_ever_slower", "lookup", "main"])
    browser.open(write_page(script))
    assert table(browser) == ["lose", "fill_ever_slower"]
    assert browser.texts("tr.finding .verdict") == ["leak", "undecided"]


def test_findings_are_ranked_as_in_the_text_with_their_sites_beneath(browser):
    browser.open(write_page(store()))
    text = text_of(store())
    assert table(browser) == ["new_row", "log_line"] and text.index("new_row") < text.index("log_")
    assert browser.texts("tr.finding .unfreed") == ["23.4 KiB", "11.7 KiB"]
    assert all(rate in text for rate in browser.texts("tr.finding .growth"))
    assert browser.all("tr.site") == []

    row(browser, "new_row").click()
    assert [tr.get_attribute("class") for tr in browser.all("#rows tr")] == [
        "finding", "site", "site", "site", "finding"]
    assert browser.texts("tr.site .unfreed") == ["7.8 KiB"] * 3
    callers = set()
    for site in browser.all("tr.site"):
        site.click()
        assert facts(browser)["Unfreed"] == "7.8 KiB in 80 blocks"
        assert count_dots(browser.painted("#scatter", "--leak-0")) == 80
        caller = browser.texts("#detail li > :first-child")[3]
        assert f"via {caller}" in site.text
        callers.add(caller)
    assert callers == {"handler_0", "handler_1", "handler_2"}


def test_a_finding_is_named_under_the_function_that_its_sites_share(browser):
    script = Script()
    for step in range(80):
        script.time = step / 2
        for size, function in (100, "copy_plan"), (60, "copy_text"):
            script.malloc(size, [function, "prepare", "main"])
    browser.open(write_page(script))
    assert "under prepare" in text_of(script) and table(browser) == ["under prepare"]
    row(browser, "under prepare").click()
    assert browser.texts("tr.site .function") == ["copy_plan", "copy_text"]
    assert browser.texts("#detail li > :first-child")[:2] == ["prepare", "main"]


def test_a_site_that_is_split_by_size_is_in_two_findings(browser):
    script, garbage = Script(), []
    for step in range(2000):
        script.time = step / 50
        garbage.append(script.malloc(8000, ["new_string", "main"]))
        if step % 300 == 299:
            for address in garbage:
                script.free(address)
            garbage.clear()
        if step % 40 == 0:
            script.malloc(1005, ["new_string", "main"])
    open_all(browser, script)
    assert table(browser) == ["new_string"] * 2
    assert browser.texts("tr.finding .unfreed") == ["49.1 KiB", "1.5 MiB"]
    assert count_dots(browser.painted("#scatter", "--leak-0")) == 50
    assert "Freed" not in facts(browser)
    browser.all("tr.finding")[1].click()
    link = browser.driver.current_url
    browser.open(Path("report.html").resolve(), link[link.index("#"):])
    assert facts(browser)["Unfreed"] == "1.5 MiB in 200 blocks"


def test_what_ended_with_children_is_in_the_table_but_not_in_the_timeline(browser):
    script = Script()
    script.exec()
    for child in range(20):
        script.time = child
        script.pid = script.tid = 700
        script.fork(800 + child, 800 + child)
        script.pid = script.tid = 800 + child
        script.malloc(1024, ["serve", "main"])
        script.time += 0.5
        script.exit()
    script.pid = script.tid = 700
    script.free(script.malloc(1))
    open_all(browser, script)
    assert facts(browser).items() >= {"Unfreed": "20.0 KiB in 20 blocks",
                                      "Of that": "20.0 KiB ended with child processes"}.items()
    assert "drop the 20.0 KiB that ended" in browser.one("#not-drawn").text
    browser.pointer_at("#timeline", (browser.one("#timeline canvas").rect["width"] - 13, 99)
                       ).perform()
    assert float(re.search(r"all: about ([\d.]+) B", browser.one("#tooltip").text)[1]) < 1024


def test_more_sites_are_listed_on_request(browser):
    browser.open(write_page(store(callers=20)))
    row(browser, "new_row").click()
    assert browser.one(".other-sites").text == "12 more sites holding 93.8 KiB. Show more"
    action(browser, "more sites").click()
    assert len(browser.all("tr.site")) == 20 and browser.all(".other-sites") == []


@pytest.mark.parametrize("size, words", [(1280, "1.2 KiB"), (1792, "1.8 KiB"), (1023, "1023 B"),
                                         (5 << 18, "1.2 MiB"), ((1 << 20) - 1, "1.0 MiB")])
def test_amounts_are_rounded_as_in_the_text(browser, size, words):
    script = Script()
    script.malloc(size, ["keep", "main"])
    browser.open(write_page(script))
    assert f"Unfreed: {words} in" in text_of(script)
    assert browser.texts("td.unfreed") == [words] == browser.texts("#verdicts b")[:1]


def test_handles_are_counted_not_weighed(browser):
    browser.open(write_page(handles()))
    assert facts(browser).items() >= {"Unfreed": "30 handles", "Growth": "1 handle/s"}.items()
    assert "1 handle/s" in text_of(handles())
    assert count_dots(browser.painted("#scatter", "--leak-0")) == 30
    assert not re.search(r"\d B\b|byte", browser.one("main").text)


def test_library_frames_are_folded_as_in_the_text(browser):
    inner = [f"std::_Rb_tree<{'long, ' * 20}int>::step_{i}" for i in range(9)]
    script = Script()
    for second in range(40):
        script.time = second
        script.malloc(72, ["operator new", *inner, "std::map<long>::operator[]", "audit", "main"])
    browser.open(write_page(script))
    assert "... 9 library frames" in text_of(script)
    lines = "#detail > ol > li > :first-child"
    assert [line.text for line in browser.all(lines)][:5] == [
        "operator new", "9 library frames", "std::map<long>::operator[]", "audit", "main"]
    assert browser.texts("#frames button")[1:] == [
        "main", "audit", "std::map<long>::operator[]", "[library frames]", "operator new"]
    browser.one("#detail summary").click()
    assert [line.text for line in browser.all("details li > :first-child")] == [
        f"std::_Rb_tree<>::step_{i}" for i in range(9)]
    browser.one("#search").send_keys("step_4")
    assert browser.texts("#frames .match") == ["[library frames]"]


def test_totals_stay_right_with_top_and_a_verdict(browser):
    browser.open(write_page(editor()))
    totals, whole = browser.texts("#verdicts button"), height_at_the_end(browser, "--leak-0")
    browser.open(write_page(editor(), "--top", "1"))
    assert browser.texts("#verdicts button") == totals and table(browser) == ["open_font"]
    assert "1 more finding holding 18.8 KiB" in browser.one("#left-out").text
    assert height_at_the_end(browser, "--leak-0") == whole
    rest = height_at_the_end(browser, "--leak-rest")
    assert rest == pytest.approx(whole * 19200 / 81920, abs=0.02)
    assert browser.painted("#scatter", "--leak-rest")

    show(browser, "bounded")
    assert "1 more finding holding 37.5 KiB" in browser.one("#left-out").text
    browser.pointer_at("#timeline", max(browser.painted("#timeline", "--bounded-rest"))).perform()
    assert "all bounded findings: about 37.5 KiB" in browser.one("#tooltip").text
    browser.actions().move_to_element(frame(browser, "all bounded findings")).perform()
    assert "37.5 KiB in 1 site, 100.0%" in browser.one("#tooltip").text
    assert browser.painted("#scatter", "--bounded-rest")
    assert not browser.painted("#scatter", "--leak-rest")


def test_suppressed_blocks_leave_the_charts(browser):
    Path("known.supp").write_text("leak:open_font\n")
    open_all(browser, editor(), "--suppressions", "known.supp")
    assert table(browser) == NAMES[1:] and "open_font" not in browser.texts("#frames button")
    browser.pointer_at("#timeline", max(browser.painted("#timeline", "--leak-0"))).perform()
    held = re.search(r"all: about ([\d.]+) KiB", browser.one("#tooltip").text)
    assert float(held[1]) == pytest.approx((19200 + 38400 + 30000) / 1024, abs=0.5)
    assert "Suppressed blocks are not drawn" in browser.one("#not-drawn").text
    assert not browser.painted("#scatter", "--leak-1")


def luminance(color):
    parts = [int(part) / 255 for part in re.findall(r"\d+", color)[:3]]
    linear = [p / 12.92 if p <= 0.04045 else ((p + 0.055) / 1.055) ** 2.4 for p in parts]
    return sum(weight * part for weight, part in zip((0.2126, 0.7152, 0.0722), linear))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_has_the_contrast_that_wcag_asks(browser, scheme):
    browser.open(write_page(editor()), scheme=scheme)
    card = luminance(browser.one("#findings").value_of_css_property("background-color"))
    assert (card < 0.1) == (scheme == "dark")
    for text in browser.all("h1, h2, .hint, .verdict, dt"):
        darker, lighter = sorted([card, luminance(text.value_of_css_property("color"))])
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5


def test_loss_is_on_top(browser):
    script = editor()
    script.lost(77)
    browser.open(write_page(script))
    assert "77 events" in browser.one("#warnings").text


def test_a_trace_without_times_plots_against_lines(browser):
    browser.open(write_page(re.sub(r" \d+\.\d{6}:", "", str(editor()))))
    assert not browser.one("#timeline").is_displayed()
    browser.pointer_at("#scatter", max(browser.painted("#scatter", "--undecided-0"))).perform()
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


def test_findings_that_do_not_fit_are_accounted_for(browser):
    script = Script()
    for site in range(5000):
        script.malloc(1024, [f"{site}_{depth}_{'<' * 300}->" for depth in range(3)])
    path = write_page(script)
    assert path.stat().st_size < LIMIT
    browser.open(path)
    listed = int(browser.one("#listed").text.split()[0].replace(",", ""))
    left_out = f"{5000 - listed:,} more findings"
    assert f"{left_out} holding {(5000 - listed) / 1024:.1f} MiB" in browser.one("#left-out").text
    assert any(text.endswith(f": {left_out}]") for text in browser.texts("#frames button"))
    assert len(browser.all("tbody tr")) == 100
    browser.one("#more").click()
    assert len(browser.all("tbody tr")) == min(listed, 600)


def test_a_finding_of_very_many_sites_keeps_its_total(browser):
    script = Script()
    for site in range(32768):
        script.time = site / 1000
        script.malloc(64, ["lose", "insert", "commit", f"caller_{site}", "main"])
    path = write_page(script)
    assert path.stat().st_size < LIMIT
    browser.open(path)
    row(browser, "lose").click()
    assert chosen(browser) == ["lose"] and facts(browser)["Unfreed"] == "2.0 MiB in 32,768 blocks"
    assert browser.one(".other-sites").text.startswith("32,760 more sites holding 2.0 MiB")
    assert re.fullmatch(r"\[[\d,]+ more sites of #1\]", browser.texts("#frames button")[2])
    browser.one("#search").send_keys("commit")
    assert browser.one("#matched").text == "2.0 MiB in 32,768 sites, 100.0%."
    browser.one("#search").send_keys("s")
    assert re.fullmatch(r"No frame matches. Not searched: [\d,]+ sites that this page leaves out.",
                        browser.one("#matched").text)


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
    row(browser, "rare").click()
    assert count_dots(browser.painted("#scatter", "--leak-0")) == 50
    assert len(browser.all("*")) < 500
