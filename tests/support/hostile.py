"""Checks that somebody else's text is only text in every output."""
import gzip
import json
import re
import unicodedata
from pathlib import Path
from xml.etree import ElementTree

from support.command import perf_leak
from support.page import show
from support.viewers import flamegraph, pprof

MARKUP = b"</script><img src=x onerror=alert(1)><!--<script>"
ESCAPES = b"\x1b[2J\x1b]0;owned\x07\xc2\x9b\x08\x7f"
BAD_UTF8 = b"\xff\xc0\xaf\xed\xa0\x80\xe2\x80\xae\xe2\x80\xa8\xf0\x9f"
SYNTAX = b"a;b\"c'd\\e%s%n&amp;${x}`y`"

# How each of those must read.
SHOWN = {
    MARKUP: MARKUP.decode(),
    ESCAPES: r"\x1b[2J\x1b]0;owned\x07\xc2\x9b\x08\x7f",
    BAD_UTF8: r"\xff\xc0\xaf\xed\xa0\x80\xe2\x80\xae\xe2\x80\xa8\xf0\x9f",
    SYNTAX: SYNTAX.decode(),
}


def harmless(output):
    """Returns it as text."""
    text = output.decode()
    assert [c for c in text if c != "\n" and unicodedata.category(c) in ("Cc", "Cf", "Zl")] == []
    assert not re.search(r"^FORGED", text, re.MULTILINE)
    return text


def printed(*arguments):
    done = perf_leak(*arguments, text=False)
    harmless(done.stderr)
    return harmless(done.stdout)


def check_text(trace, function):
    assert function in printed("analyze", trace)
    assert function in printed("analyze", trace, "--by", "backtrace")
    for table in "block", "size", "time":
        printed("analyze", trace, "--by", table)


def check_json(trace, function):
    report = json.loads(printed("analyze", trace, "--format", "json"))
    assert function in [frame["function"] for site in report["leaks_by_backtrace"]
                        for frame in site["frames"]]


def check_columns(trace, function):
    for table in "block", "size", "backtrace", "time":
        lines = printed("analyze", trace, "--format", "columns", "--by", table).splitlines()
        rows = [line for line in lines if not line.startswith("#")]
        assert rows and all(re.fullmatch(r"[\d.]+ \d+", row) for row in rows)


def check_folded(trace, function):
    folded = printed("analyze", trace, "--format", "folded")
    stacks = [line.rsplit(" ", 1) for line in folded.splitlines()]
    assert all(count.isdigit() for _, count in stacks)
    assert any(function.replace(";", ":") in stack.split(";") for stack, _ in stacks)
    ElementTree.fromstring(flamegraph(folded))


def check_pprof(trace, function):
    printed("analyze", trace, "--format", "pprof", "-o", "profile")
    assert function.encode() in gzip.decompress(Path("profile").read_bytes())
    assert function in harmless(pprof("-raw", "profile").encode())


def check_follow(trace, function):
    report = json.loads(printed("analyze", trace, "--format", "json"))
    [site, *_] = [site for site in report["leaks_by_backtrace"]
                  if function in [frame["function"] for frame in site["frames"]]]
    assert function in printed("follow", trace, "--site", site["id"])


def check_diff(trace, function):
    Path("other.txt").write_text("a 1/1 1.0: p:malloc: (1) bytes=1\n"
                                 "a 1/1 2.0: p:malloc_ret: (1 <- 2) arg1=16\n")
    assert function in printed("diff", "other.txt", trace)
    json.loads(printed("diff", "other.txt", trace, "--format", "json"))


def check_page(trace, function):
    page = printed("analyze", trace, "--format", "html")
    [handler] = re.findall(r"onerror[=:]alert\(1\)", function)  # a real symbol has the colon
    assert handler in page
    assert "<img" not in page and "<!--" not in page
    return page


CHECKS = [check_text, check_json, check_columns, check_folded, check_pprof, check_follow,
          check_diff, check_page]


def check_html(browser, trace, function):
    """A script that ran would leave an alert open, which fails every later call."""
    Path("report.html").write_text(check_page(trace, function))
    browser.open(Path("report.html").resolve())
    show(browser, "all")
    assert function in browser.texts("#frames button")
    shown = []
    for row in browser.all("tr.finding"):
        row.click()
        shown += browser.texts("#detail li > :first-child")
        for site in browser.all("tr.site"):
            site.click()
            shown += browser.texts("#detail li > :first-child")
    assert function in shown
    browser.actions().move_to_element(browser.all("#frames button")[-1]).perform()
    assert browser.all("img") == [] and browser.complaints() == []
