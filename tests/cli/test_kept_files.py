"""Files as people keep them give the clean file's answer, and each limit a quick refusal."""
import bz2
import gzip
import io
import lzma
import random
import re
import resource
import tarfile
import zlib
from pathlib import Path

import pytest

from support import perfdata as pd
from support.command import IS_SANITIZED, analyze, perf_leak, unfreed_by_size
from support.script import Script


def make_text():
    script = Script(comm="café")
    for size in 24, 52, 52:
        script.time += 1
        script.free(script.malloc(9, ("scratch", "main")), ("free", "main"))
        script.malloc(size, (f"make_{size}", "main"))
    return str(script)


TEXT = make_text()
LOSS = "Warning:\nProcessed 15 events and lost 2 chunks!\n\nCheck IO/CPU overload!\n\n"


def write(data, name="trace"):
    Path(name).write_bytes(data.encode() if isinstance(data, str) else data)
    return name


def check(report):
    assert unfreed_by_size(report) == {24: 1, 52: 2}
    assert (report["trace"]["events"], report["trace"]["truncated"]) == (15, False)
    assert sorted([(frame["function"], frame["module"]) for frame in site["frames"]]
                  for site in report["leaks_by_backtrace"]) == [
        [(name, "/usr/bin/café"), ("main", "/usr/bin/café")] for name in ("make_24", "make_52")]


def each_line(pattern, replacement):
    return re.sub(pattern, replacement, TEXT, flags=re.MULTILINE)


SPELLINGS = {
    "crlf": TEXT.replace("\n", "\r\n"),
    "cr": TEXT.replace("\n", "\r"),
    "utf-8 mark": TEXT.encode("utf-8-sig"),
    "utf-16": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + TEXT).encode("utf-16-be"),
    "utf-16 unmarked": TEXT.encode("utf-16-le"),
    "tabs to spaces": TEXT.expandtabs(),
    "spaces to tabs": TEXT.replace(" " * 8, "\t"),
    "trailing blanks": each_line("$", " \t"),
    "indented by a tab": each_line("^café", "\t              cc"),
    "not indented": each_line(r"^[ \t]+", ""),
    "no blank lines": TEXT.replace("\n\n", "\n"),
    "double spaced": TEXT.replace("\n", "\n\n"),
    "no last newline": TEXT.rstrip(),
    "header": "# ========\n# cmdline : perf record -e probe_libc:malloc: x\n#\n" + TEXT,
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spelling(name):
    report = analyze(write(SPELLINGS[name]))
    check(report)
    assert not any("skipped" in warning for warning in report["warnings"])


def test_a_pasted_session():
    report = analyze(write(f"me@box:~$ sudo perf script\n{TEXT}cd src\nme@box:~$ "))
    check(report)
    assert any("skipped (3, the first at line 1)" in warning for warning in report["warnings"])


@pytest.mark.parametrize("message", [
    LOSS, LOSS.replace("\n", "\r\n"),
    "Warning:\nProcessed 15 samples and lost 11.76%!\n\n",
    "Warning:\n3 out of order events recorded.\n",
    "Failed to open /tmp/perf-700.map, continuing without symbols\n",
    "no symbols found in /usr/bin/jq, maybe install a debug package?\n",
])
def test_a_message_from_perf_anywhere_in_a_line(message):
    for place in random.Random(message).sample(range(len(TEXT)), 8):
        report = analyze(write(TEXT[:place] + message + TEXT[place:]))
        check(report)
        assert not any("skipped" in warning for warning in report["warnings"])
        assert any("were lost" in warning for warning in report["warnings"]) == ("lost" in message)


def test_positions_count_the_lines_of_messages():
    text = TEXT[:40] + LOSS + TEXT[40:]
    last = perf_leak("analyze", write(text), "--by", "block").stdout.splitlines()[-1].split()
    assert last[6].strip("()") in text.splitlines()[int(last[5]) - 1]


def test_the_frames_of_a_damaged_event_go_to_no_other():
    damaged = "xx (7f0000001000) mem=0x1\n\t            1234 other+0x10 (/usr/bin/café)\n"
    check(analyze(write(TEXT + damaged)))


def test_a_cut_number_is_not_believed():
    text = TEXT[:TEXT.rindex("arg1=") + 10]
    report = analyze(write(text))
    assert unfreed_by_size(report) == {24: 1, 52: 1} and report["trace"]["truncated"]
    assert f"line {len(text.splitlines())} is cut short" in report["warnings"][0]


@pytest.mark.parametrize("text, words", [
    (each_line(r" 700/700 \[000\]", ""), "no thread ids"),
    (TEXT + TEXT, "the time steps back (1,"),
    (each_line(r" \(7f0.*", ""), "-F +trace"),
])
def test_what_spoils_the_answer_is_warned_of(text, words):
    assert words in perf_leak("analyze", write(text), status=None).stderr


def test_text_in_pieces():
    middle = TEXT.index("café 700/700 [000] 1002.")
    first, second = write(TEXT[:middle], "a"), write(gzip.compress(TEXT[middle:].encode()), "b")
    check(analyze(first, write("", "empty"), second))
    assert "oldest first" in perf_leak("analyze", second, first, status=1).stderr


def in_two_streams(pack):
    return lambda data: pack(data[:300]) + pack(data[300:]) + bytes(8)


PACKERS = {"gzip": gzip.compress, "xz": lzma.compress, "zstd": pd.zstd}
WRAPPERS = {**PACKERS, **{f"two {name}": in_two_streams(PACKERS[name]) for name in PACKERS},
            "zeros between": lambda data: bytes(8).join(map(gzip.compress, (data[:9], data[9:]))),
            "xz in gzip": lambda data: gzip.compress(lzma.compress(data))}


@pytest.mark.parametrize("name", WRAPPERS)
def test_compressed(name):
    pack, perf = WRAPPERS[name], pd.PerfData()
    check(analyze(write(pack(TEXT.encode("utf-16")))))
    for form in perf.file, perf.pipe:
        packed = pack(form(perf.malloc(10, 24, 0x1000)))
        assert unfreed_by_size(analyze(write(packed))) == {24: 1}
        assert unfreed_by_size(analyze(stdin=packed)) == {24: 1}


@pytest.mark.parametrize("name", PACKERS)
def test_compressed_data_that_is_cut(name):
    packed = PACKERS[name](TEXT.encode())[:-2]
    report = analyze(write(packed))
    assert unfreed_by_size(report) == {24: 1, 52: 2} and report["trace"]["truncated"]
    assert f"{name} data is cut short at byte" in report["warnings"][0]
    assert f"{name} data is cut short" in perf_leak("analyze", write(packed[:9]), status=1).stderr


def test_a_wrong_checksum_is_reported():
    perf = pd.PerfData()
    for data in TEXT.encode(), perf.file(perf.malloc(10, 24, 0x1000)):
        packed = gzip.compress(data)
        assert "gzip data is damaged" in analyze(write(packed[:-8] + bytes(8)))["warnings"][0]


def tar():
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as packer:
        packer.addfile(tarfile.TarInfo("perf.data"))
    return archive.getvalue()


def zeros_after_a_header():
    start = pd.zstd_start() + pd.zstd_block(pd.PerfData().file([pd.ROUND])[:1000])
    return start + pd.zstd_block(b"\0", repeat=1 << 17) * 10**6


def xz_with_a_large_window():
    packed = bytearray(lzma.compress(TEXT.encode()))
    packed[16] = 36  # 1 GiB, in the first block's header
    packed[20:24] = zlib.crc32(packed[12:20]).to_bytes(4, "little")
    return packed


def nested(depth):
    return gzip.compress(nested(depth - 1)) if depth else TEXT.encode()


REFUSALS = {
    "it is empty": lambda: gzip.compress(b""),
    "bzip2": lambda: bz2.compress(TEXT.encode()),
    "tar archive": tar,
    "not a trace": lambda: Path("/bin/sh").read_bytes(),
    "no line names an event": lambda: b"some other log\n" * 1200000 + TEXT.encode(),
    f"line {len(TEXT.splitlines()) + 1} is longer than": lambda: TEXT.encode() + bytes(2 << 20),
    "more than 4096 kinds": lambda: "".join(f"a 1 1.0: e{n}:\n" for n in range(4097)),
    "name is longer": lambda: f"a 1 1.0: {'e' * 5000}:\n",
    "more than 4 times over": lambda: nested(5),
    "window is larger": lambda: pd.zstd_start(31) + pd.zstd_block(TEXT.encode()),
    "xz window is larger": xz_with_a_large_window,
    "expands more than 5000 times": zeros_after_a_header,
}


def cap_memory():
    if not IS_SANITIZED:  # ASan reserves terabytes
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))


@pytest.mark.parametrize("words", REFUSALS)
def test_refusal(words):
    done = perf_leak("analyze", write(REFUSALS[words]()), status=1, preexec_fn=cap_memory)
    assert words in done.stderr


def test_an_endless_device_is_refused():
    assert "longer than 1 MiB" in perf_leak("analyze", "/dev/zero", status=1).stderr


def test_an_endless_stack_is_cut():
    script = Script()
    script.malloc(8, ["recurse"] * 150000)
    [site] = analyze(write(str(script)), preexec_fn=cap_memory)["leaks_by_backtrace"]
    assert 100 < len(site["frames"]) < 10000 and not site["complete"]
