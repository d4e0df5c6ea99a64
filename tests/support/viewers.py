"""Other people's programs that read the exported formats."""
import os
import re
import shutil

import pytest

from support.tracing import output_of

FLAMEGRAPH = shutil.which("flamegraph.pl") or "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"


def pprof(*arguments):
    if not shutil.which("go"):
        pytest.skip("Go, which has pprof, is not installed")
    return output_of("go", "tool", "pprof", *arguments)


def pprof_top(*arguments, column=0):
    """Each function's own value, or with column=3 its cumulative one, unless that is 0."""
    table = pprof("-top", "-unit=B", "-nodefraction=0", *arguments).split("cum%\n")[1]
    rows = (line.split(None, 5) for line in table.splitlines())
    return {row[5]: value for row in rows if (value := int(row[column].rstrip("B")))}


def flamegraph(folded):
    """The SVG."""
    if not os.path.exists(FLAMEGRAPH):
        pytest.skip("flamegraph.pl is not installed")
    return output_of("perl", FLAMEGRAPH, "--minwidth", "0", input=folded)


def flamegraph_widths(folded):
    titles = re.findall(r"<title>(.*) \(([\d,]+) samples", flamegraph(folded))
    return {name: int(count.replace(",", "")) for name, count in titles}
