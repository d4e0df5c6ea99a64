"""Judges each recording in test-data/corpus against the truth of its workload."""
import math
import warnings
from typing import NamedTuple

from support.command import analyze, functions
from support.hunts import CORPUS, from_corpus

RATE_MARGIN = 0.2


class Conclusion(NamedTuple):
    state: str
    kind: str = None
    holder: str = None
    functions: list = ()
    rate: float = 0


def read_truth():
    lines = (CORPUS / "truth.txt").read_text().splitlines()
    columns, *rows = [line.split() for line in lines if line and not line.startswith("#")]
    assert all(len(row) == len(columns) for row in rows)
    return [{column: word for column, word in zip(columns, row) if word != "-"} for row in rows]


def conclusion_of(report):
    said = report["conclusion"]
    frames = [functions(found) for found in report["findings"] if found["id"] == said["finding"]]
    return Conclusion(said["state"], said["kind"], said["name"], frames[0] if frames else (),
                      said["bytes_per_second"] or 0)


def ends_of(span):
    """Of "24-32", or of "24"."""
    numbers = list(map(float, span.split("-")))
    return numbers[0], numbers[-1]


def true_rates(truth):
    """The least and the most bytes a second."""
    if "bytes" not in truth:
        return -math.inf, math.inf
    (fewest, most), (shortest, longest) = ends_of(truth["bytes"]), ends_of(truth["ms"])
    return 1000 * fewest / longest, 1000 * most / shortest


def mistakes_in(said, truth):
    """A phrase for each column that is misjudged. With a wrong state the others mean nothing."""
    mistakes = {column: f"{getattr(said, column)}, not {truth[column]}"
                for column in ("state", "kind", "holder")
                if column in truth and getattr(said, column) != truth[column]}
    if "state" in mistakes:
        return {"state": mistakes["state"]}
    if "function" in truth and truth["function"] not in said.functions:
        mistakes["function"] = f"not under {truth['function']}"
    least, most = true_rates(truth)
    if not (1 - RATE_MARGIN) * least <= said.rate <= (1 + RATE_MARGIN) * most:
        mistakes["rate"] = f"{said.rate:,.0f} B/s, not {least:,.0f} to {most:,.0f}"
    return mistakes


def judge(truth):
    report = analyze(*from_corpus(truth["case"]))
    assert "is not the file that was recorded" not in " ".join(report["warnings"])
    return mistakes_in(conclusion_of(report), truth)


def show_score(wrong, count):
    """As a warning, which reaches the summary from pytest-xdist's workers too."""
    lines = [f"{case}: {'; '.join(mistakes.values())}" for case, mistakes in wrong.items()]
    warnings.warn("\n".join([f"corpus: {count - len(wrong)} of {count} are right", *lines]))


def test_the_mistakes_are_those_that_the_table_marks():
    table = read_truth()
    wrong = {truth["case"]: mistakes for truth in table if (mistakes := judge(truth))}
    show_score(wrong, len(table))
    made = {(case, column) for case, mistakes in wrong.items() for column in mistakes}
    marked = {(truth["case"], column) for truth in table if "wrong" in truth
              for column in truth["wrong"].split(",")}
    assert not made - marked, f"these have gone wrong: {sorted(made - marked)}"
    assert not marked - made, f"these have come right, so unmark them: {sorted(marked - made)}"


def test_every_recording_has_its_truth():
    recorded = {path.name.split(".")[0] for path in CORPUS.glob("*/*.xz")}
    assert recorded == {truth["case"] for truth in read_truth()}
