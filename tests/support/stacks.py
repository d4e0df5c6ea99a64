"""Recordings with stacks, and ways to read them that do not go through the code under test."""
import re

from support import tracing
from support.command import DATA, analyze, perf_leak


def record(trace, *command, call_graph="dwarf", options=(), cache=False):
    """Records with stock perf, taking stacks only at returns. Returns what the command printed."""
    with tracing.classic_probes() as events:
        events = [name if name.endswith("_ret") else name + "/call-graph=no/" for name in events]
        return tracing.output_of("perf", "record", "-q", *([] if cache else ["-N"]), "-m", "32M",
                                 "--no-bpf-event", "-o", trace, "--call-graph", call_graph,
                                 *options, "-e", ",".join(events), "--", *command)


def text_with_offsets(trace, *options):
    """Since perf 6.12 the frames' offsets are a field of their own."""
    version = list(map(int, re.findall(r"\d+", tracing.output_of("perf", "version"))[:2]))
    fields = "+pid,+ip,+sym,+symoff,+dso" + ",+dsoff" * (version >= [6, 12])
    return tracing.output_of("perf", "script", "-i", trace, "-F", fields, *options)


def site_of_size(report, size):
    [site] = [site for site in report["leaks_by_backtrace"]
              if site["bytes"] == size * site["blocks"]]
    return site


def site_in_trace(trace, size, *options):
    return site_of_size(analyze(trace, *options), size)


def printed_stack(trace, size, *options):
    """The lines of the summary's one stack, without their indentation."""
    summary = perf_leak("analyze", trace, "--size", size, *options).stdout
    return re.findall(r"^ {6,}(\S.*)", re.split(r"\n *size +unfreed", summary)[0], re.MULTILINE)


def marked_line(source, mark):
    """The number of the line that has the comment "line: MARK"."""
    lines = (DATA / "programs" / source).read_text().splitlines()
    [number] = [i for i, line in enumerate(lines, 1) if re.search(rf"line: {mark}\b", line)]
    return number


def build_id(path):
    return re.search(r"Build ID: (\w+)", tracing.output_of("readelf", "-n", path))[1]
