"""perf.data in all its forms, whole and damaged."""
import os
import random
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import perfdata as pd
from support.command import analyze, perf_leak, unfreed_by_size
from support.perfdata import ROUND, PerfData

WITH_SNAPSHOTS = pd.USUAL | pd.REGS_USER | pd.STACK_USER


def write(data, name="trace"):
    Path(name).write_bytes(data)
    return name


def refusal(*paths):
    return perf_leak("analyze", *paths, status=1).stderr


def history(perf):
    """Ten events. The first block's free is written before its allocation; 52 and 7 bytes stay."""
    return [perf.comm(0, "app"), *perf.free(3000, 0x1000), *perf.malloc(4000, 7, 0x1000), ROUND,
            *perf.malloc(1000, 24, 0x1000), *perf.malloc(2000, 52, 0x2000, tid=701), ROUND,
            *perf.malloc(5000, 9, 0x3000), *perf.free(6000, 0x3000), ROUND]


def check_history(report):
    assert unfreed_by_size(report) == {52: 1, 7: 1}
    assert (report["trace"]["events"], report["trace"]["truncated"]) == (10, False)
    assert report["totals"]["frees"] == 2
    assert report["warnings"] == []


@pytest.mark.parametrize("form", [PerfData.file, PerfData.pipe])
@pytest.mark.parametrize("attr_size", [64, 80, 112, 136, 400])
def test_any_attribute_size(form, attr_size):
    perf = PerfData(attr_size=attr_size)
    check_history(analyze(write(form(perf, history(perf)))))


@pytest.mark.parametrize("form", [PerfData.file, PerfData.pipe])
def test_from_a_pipe(form):
    perf = PerfData()
    check_history(analyze(stdin=form(perf, history(perf))))


@pytest.mark.parametrize("seed", range(12))
def test_any_sample_layout(seed):
    optional = [pd.IP, pd.ADDR, pd.READ, pd.CALLCHAIN, pd.CPU, pd.PERIOD, pd.STREAM_ID,
                pd.BRANCH_STACK, pd.REGS_USER, pd.STACK_USER]
    identity = [pd.ID, pd.IDENTIFIER, pd.ID | pd.IDENTIFIER][seed % 3]
    chosen = sum(random.Random(seed).sample(optional, min(seed, len(optional))))
    perf = PerfData(pd.TID | pd.TIME | pd.RAW | identity | chosen)
    check_history(analyze(write(perf.file(history(perf)))))


@pytest.mark.parametrize("form", [PerfData.file, PerfData.pipe])
@pytest.mark.parametrize("kind", [81, 83], ids=["COMPRESSED", "COMPRESSED2"])
@pytest.mark.parametrize("piece", [3, 101, 60000])
def test_compressed_records(form, kind, piece):
    perf = PerfData()
    check_history(analyze(write(form(perf, pd.compressed(history(perf), kind, piece)))))


def test_foreign_records_are_stepped_over():
    perf = PerfData()
    auxtrace = pd.record(71, pd.words(24, 0, 0, 0, 0)) + b"\xff" * 24
    records = [pd.record(200, b"odd size"[:5]), auxtrace, *history(perf)]
    closing_words = b"[ perf record: Woken up 1 times to write data ]\n"
    check_history(analyze(write(perf.pipe(records) + closing_words)))


def test_without_rounds_everything_is_sorted():
    perf = PerfData()
    records = [record for record in history(perf) if record != ROUND]
    random.Random(1).shuffle(records)
    check_history(analyze(write(perf.file(records))))


def test_a_record_later_than_its_round_allows_is_reported():
    perf = PerfData()
    report = analyze(write(perf.file(history(perf) + [ROUND, *perf.free(10, 0x9000)])))
    assert any("too late" in text and "(1)" in text for text in report["warnings"])


def test_a_long_trace_keeps_its_order_across_threads():
    perf, records = PerfData(), []
    for turn in range(40):
        times = range(10 + 5000 * turn, 10 + 5000 * (turn + 1), 10)
        records += [record for time in times[1:] for record in perf.free(time + 5, time)]
        records += [record for time in times for record in perf.malloc(time, turn + 1, time)]
        records.append(ROUND)
    lines = perf_leak("analyze", write(perf.file(records)), "--by", "block").stdout.splitlines()
    assert [(line.split()[1], line.split()[5]) for line in lines] == [
        (str(turn + 1), str(2 + 1499 * turn)) for turn in range(40)]


@pytest.mark.parametrize("in_rings, by_events, expected", [(5, 0, 5), (5, 5, 5), (5, 8, 8)])
def test_both_reports_of_a_loss_count_once(in_rings, by_events, expected):
    perf = PerfData()
    records = history(perf) + [perf.lost(7000, in_rings), perf.lost_samples("free", by_events),
                               perf.lost_samples("free", 1000, misc=1 << 15)]
    assert analyze(write(perf.file(records)))["trace"]["lost_events"] == expected


@pytest.mark.parametrize("options, records, words", [
    ({"flags": pd.WRITE_BACKWARD}, [], "--overwrite"),
    ({"sample_type": pd.USUAL & ~pd.TIME}, [], "no times"),
    ({}, [pd.record(5, bytes(64))], "throttled"),
    ({}, [pd.record(22, bytes(64))], "deferred"),
    ({}, [pd.record(9, bytes(16))], "damaged records were skipped (1,"),
])
def test_what_spoils_the_answer_is_warned_of(options, records, words):
    perf = PerfData(**options)
    report = analyze(write(perf.file(history(perf) + records)))
    assert any(words in warning for warning in report["warnings"])
    is_loss = words not in ("no times", "deferred")
    perf_leak("analyze", "trace", "--fail-on", "loss", status=3 * is_loss)


@pytest.mark.parametrize("form", ["file", "pipe"])
@pytest.mark.parametrize("processor", ["x86_64", "aarch64", "riscv64", "i686"])
def test_another_processors_registers_are_not_read(form, processor):
    perf = PerfData(WITH_SNAPSHOTS)
    name = struct.pack("<I", 64) + processor.encode().ljust(64, b"\0")
    records = perf.malloc(10, 48, 0x1000, chain=(0x5555,), stack=bytes(64)) + perf.free(20, 0)
    trace = write(perf.file(records, {6: name}) if form == "file"
                  else perf.pipe([pd.record(80, pd.padded(pd.words(6) + name)), *records]))
    report = analyze(trace)
    is_foreign = processor not in ("x86_64", "aarch64")
    assert unfreed_by_size(report) == {48: 1}
    assert any(f"recorded on {processor}" in text for text in report["warnings"]) == is_foreign
    assert any("on that machine" in note for note in report["notes"]) == is_foreign


@pytest.mark.parametrize("options", [{"flags": pd.FREQUENCY}, {"period": 2}])
def test_a_sampled_recording_is_refused(options):
    perf = PerfData(**options)
    assert "sampled" in refusal(write(perf.file(history(perf))))


@pytest.mark.parametrize("offset, patch, words", [
    (0, b"2ELIFREP", "big-endian"),
    (0, b"PERFFILE", "before 3.4"),
    (8, pd.words(17), "byte 8"),
    (16, pd.words(0), "table of events"),
    (32, pd.words(2**63), "table of events"),
    (48, pd.words(0), "killed"),
    (48, pd.words(2**64 - 1), "cut short"),
])
def test_a_bad_header_is_named(offset, patch, words):
    perf = PerfData()
    data = perf.file(history(perf))
    assert words in refusal(write(data[:offset] + patch + data[offset + len(patch):]))


def test_a_damaged_record_ends_the_trace_at_its_position():
    perf = PerfData()
    start = perf.pipe(history(perf))
    report = analyze(write(start + bytes(8) + b"".join(perf.free(9000, 0x2000))))
    assert unfreed_by_size(report) == {52: 1, 7: 1} and report["trace"]["truncated"]
    assert f"record at byte {len(start)} is damaged; reporting the 10 " in report["warnings"][0]


def run_on_each(variants):
    def run(numbered):
        return perf_leak("analyze", write(numbered[1], f"trace{numbered[0]}"), status=None,
                         errors="replace")

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(run, enumerate(variants)))


def test_a_cut_at_each_byte_of_a_record_gives_the_events_before_it():
    perf = PerfData()
    start, [last] = perf.pipe(history(perf)), perf.free(9000, 0x2000)
    for done in run_on_each(start + last[:size] for size in range(1, len(last))):
        assert done.returncode == 0
        assert f"byte {len(start)} is cut short; reporting the 10 events" in done.stderr


def test_a_cut_file_is_never_taken_for_whole():
    """tests/unit/trace/test_damage.c cuts at every byte; this checks what the command says."""
    perf = PerfData()
    data = perf.file(history(perf), {2: bytes(40)})
    for done in run_on_each(data[:size] for size in range(8, len(data), 61)):
        assert done.returncode in (0, 1) and "cut short" in done.stderr


def test_a_compressed_record_that_is_cut_is_noticed():
    perf = PerfData()
    report = analyze(write(perf.pipe(pd.compressed(history(perf), piece=50)[:-1])))
    assert report["trace"]["truncated"]


def with_snapshots(perf, chance):
    """Blocks of 1 to 100 bytes, of which the odd ones stay. Both parts of a stack vary in size."""
    def sample(name, time, value):
        chain = [pd.CODE + 1] * chance.choice([1, 100, 120, 900])
        size = chance.choice([0, 8, 2048, 4096, 8192, 8 * chance.randrange(7000)])
        return perf.sample(name, time, value, chain=chain, stack=chance.randbytes(size))

    calls = [("malloc", "malloc_ret", "free")[:3 - size % 2] for size in range(1, 101)]
    return [sample(name, 10 * size + step, size if name == "malloc" else 16 * size)
            for size, names in enumerate(calls, 1) for step, name in enumerate(names)]


@pytest.mark.parametrize("form", [PerfData.file, PerfData.pipe])
@pytest.mark.parametrize("seed", range(3))
def test_snapshots_of_any_size(form, seed):
    perf = PerfData(WITH_SNAPSHOTS)
    report = analyze(write(form(perf, with_snapshots(perf, random.Random(seed)))))
    assert unfreed_by_size(report) == dict.fromkeys(range(1, 101, 2), 1)
    assert (report["trace"]["events"], report["trace"]["truncated"]) == (250, False)


def test_a_cut_in_a_snapshot_gives_the_events_before_it():
    perf = PerfData(WITH_SNAPSHOTS)
    *records, last = (record for size in range(1, 21)
                      for record in perf.malloc(10 * size, size, 16 * size, stack=bytes(8192)))
    start = perf.pipe(records)
    for done in run_on_each(start + last[:-missing] for missing in (1, 8, 9, 4000, 8192, 8208)):
        assert f"byte {len(start)} is cut short; reporting the 39 events" in done.stderr


def test_a_mapped_fifo_does_not_hang(tmp_path):
    os.mkfifo("fifo")
    perf = PerfData()
    for path in tmp_path / "fifo", "/dev/random":
        report = analyze(write(perf.file([perf.mapping(0, path), *history(perf)])), timeout=60)
        assert report["leaks_by_backtrace"][0]["frames"][0]["module"] == str(path)


def rings(perf):
    """Each block is allocated on one CPU and freed on the next; every hundredth is kept."""
    result = [[], [], [], []]
    for index in range(3000):
        time = 1000 + 10 * index
        result[index % 3] += perf.malloc(time, 8, 0x1000 + index // 100)
        if index % 100 != 99:
            result[(index + 1) % 3] += perf.free(time + 5, 0x1000 + index // 100)
    return result


@pytest.mark.parametrize("pack", [list, pd.compressed])
@pytest.mark.parametrize("name", ["trace", "trace/", "trace/data"])
def test_a_threads_directory(tmp_path, pack, name):
    perf = PerfData()
    perf.directory(tmp_path / "trace", map(pack, rings(perf)))
    report = analyze(name)
    assert unfreed_by_size(report) == {8: 30}
    assert (report["totals"]["frees"], report["warnings"]) == (2970, [])


def test_a_cut_ring_ends_the_whole_directory(tmp_path):
    perf = PerfData()
    records = rings(perf)
    records[1][1500:] = [records[1][1500][:20]]
    report = analyze(perf.directory(tmp_path / "trace", records))
    assert report["trace"]["truncated"] and "of data.1 is cut short" in report["warnings"][0]
    assert report["totals"]["unfreed_blocks"] in (15, 16)
    assert len(report["warnings"]) == 1


def test_an_incomplete_directory_is_refused(tmp_path):
    perf = PerfData()
    folder = perf.directory(tmp_path / "trace", rings(perf))
    assert "name the whole directory" in refusal(write((folder / "data").read_bytes(), "alone"))
    (folder / "data.1").unlink()
    assert "data.1: cannot open" in refusal(folder)
    os.mkfifo(folder / "data.1")
    assert "data.1: it is not a regular file" in refusal(folder)
    assert "without the file `data`" in refusal(tmp_path)


def pieces(perf):
    records = history(perf)
    first, second = (index + 1 for index, record in enumerate(records[:-1]) if record == ROUND)
    parts = records[:first], records[first:second], [perf.comm(0, "app")], records[second:]
    return [write(perf.file(part), f"piece{index}") for index, part in enumerate(parts)]


def test_pieces_are_sorted_across_their_borders():
    check_history(analyze(*pieces(PerfData())))


def test_pieces_that_do_not_follow_each_other_are_refused():
    first, *others = pieces(PerfData())
    assert "oldest first" in refusal(first, first)
    assert "oldest first" in refusal(others[-1], others[0], first)
    stranger = PerfData(first_id=200)
    assert "other: it is not from the same recording" in refusal(
        first, write(stranger.file(stranger.free(9000, 1)), "other"))
    assert "all perf.data or all text" in refusal(first, write(b"text\n"))


def test_nothing_is_read_beyond_a_damaged_piece():
    perf = PerfData()
    damaged = write(perf.file(history(perf) + [struct.pack("<IHH", 9, 0, 4)]), "damaged")
    report = analyze(damaged, write(perf.file(perf.malloc(9000, 99, 0x9000))))
    assert unfreed_by_size(report) == {52: 1, 7: 1}
    assert report["warnings"][0].startswith("damaged: the record at byte")
