"""`dedupe`, as a command and on frames."""

import csv
import json
import random
from datetime import datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow
import pyarrow.parquet
import pytest
from scipy.sparse.csgraph import connected_components

from streamtfidf import BadRecord, Corpus, dedupe
from tests.cli.driving import call

JAM = "The printer on the second floor jams on every page since the toner was changed"
VPN = "The tunnel drops every hour and staff must sign in again"
NAMES = ("id", "title", "text", "created", "note")
ROWS = [
    ("12", "Printer jams", JAM, "2026-03-09", "=1+1"),
    ("7", "Printer jams", JAM, "2026-03-02", " 007 "),
    ("9", "VPN drops", VPN, "2026-03-05", 'a "b",\r\nc\x0b_x0041_'),
    ("8", "Printer jams", JAM + " today", "2026-03-03", "+49 30"),
    ("3", "", "", "2026-03-01", "blank"),
    ("4", "", "", "2026-03-01", "blank"),
]


@pytest.fixture
def table(tmp_path):
    with open(path := tmp_path / "in.csv", "w", newline="") as file:
        csv.writer(file).writerows([NAMES, *ROWS])
    return path


def run(source, name, *options):
    ran = call("dedupe", source, "--output", source.with_name(name), *options)
    assert ran.status == 0, ran.err
    return source.with_name(name)


def csv_rows(path):
    with open(path, newline="") as file:
        return list(map(tuple, csv.reader(file)))


@pytest.mark.parametrize(("keep", "id"), [("oldest", "7"), ("newest", "12"), ("longest", "8")])
def test_one_row_of_each_group_is_kept_in_its_place(table, keep, id):
    kept = [row for row in ROWS if row[0] == id or row[1] != "Printer jams"]
    assert csv_rows(run(table, "out.csv", "--keep-row", keep)) == [NAMES, *kept]


@pytest.mark.parametrize("name", ["b.csv", "b.tsv", "b.xlsx", "b.parquet", "b.json", "b.jsonl.gz"])
def test_every_cell_survives_every_format(table, name):
    marked = csv_rows(run(run(run(table, name, "--mark"), f"c{name}"), "out.csv"))
    assert marked == [
        (*NAMES, "duplicate_group", "duplicate_of"),
        *[(*ROWS[row], group, "") for row, group in [(1, "3"), (2, "4"), (4, "1"), (5, "2")]],
    ]


def test_a_csv_comes_back_as_it_was_saved(tmp_path):
    lines = ["Export;;", '"Title"; Note ;', '"Café shut";;', "Café shut", "Fog;1,0;;"]
    (source := tmp_path / "in.csv").write_bytes("\r\n".join(lines).encode("cp1252"))
    marks = ["", ";duplicate_group;duplicate_of", ";1;2", ";;;1;", "2;"]
    expected = "".join(line + mark + "\r\n" for line, mark in zip(lines, marks, strict=True))
    assert run(source, "out.csv", "--mark").read_bytes() == expected.encode("cp1252")


def test_a_workbook_keeps_its_sheets_and_types_and_gains_no_formula(table):
    book = openpyxl.load_workbook(run(table, "b.xlsx", "--mark"))
    assert (book.active["E2"].value, book.active["E2"].data_type) == ("=1+1", "s")
    book.active["D3"], book.active["E3"], book.active["E4"] = datetime(2026, 3, 2), 0.25, "=A4"
    book.active["E3"].number_format = "0%"
    book.create_sheet("Rates").append(["EUR", 1.1])
    book["Rates"].sheet_state = "hidden"
    book.save(source := table.with_name("c.xlsx"))
    sheet, rates = openpyxl.load_workbook(run(source, "out.xlsx")).worksheets
    assert (sheet["D2"].value, sheet["E2"].value, sheet["E2"].number_format) == (datetime(2026, 3, 2), 0.25, "0%")
    assert (sheet["E3"].value, sheet["E3"].data_type) == ("=A4", "s")
    assert (list(rates.values), rates.sheet_state) == ([("EUR", 1.1)], "hidden")


def test_parquet_keeps_its_types(tmp_path):
    columns = {"text": pyarrow.array([JAM, JAM, VPN]).dictionary_encode(), "cost": [Decimal("1.50"), Decimal(2), None]}
    table = pyarrow.table(columns | {"created": pyarrow.array([1, 10**9, 5], pyarrow.timestamp("ns", "CET"))})
    pyarrow.parquet.write_table(table, source := tmp_path / "in.parquet")
    assert pyarrow.parquet.read_table(run(source, "out.parquet")).equals(table.take([0, 2]))


def test_the_input_is_never_written_over(table):
    table.with_name("link.csv").symlink_to(table)
    for name in ("in.csv", "link.csv"):
        ran = call("dedupe", table, "--output", table.with_name(name))
        assert ran.status == 1 and "must not be the input" in ran.err
    assert csv_rows(table) == [NAMES, *ROWS]


@pytest.mark.parametrize(
    ("row", "name", "cause"),
    [('5,"open', "out.csv", "nothing was written"), (f"5,a,{'b ' * 20_000},,", "out.xlsx", "Excel's limit")],
    ids=["misquoted", "long"],
)
def test_a_failure_leaves_the_earlier_output_and_nothing_else(table, row, name, cause):
    table.write_bytes(table.read_bytes() + row.encode())
    (output := table.with_name(name)).write_text("earlier")
    ran = call("dedupe", table, "--output", output)
    assert ran.status == 1 and cause in ran.err
    assert output.read_text() == "earlier" and {*table.parent.iterdir()} == {table, output}


def test_a_row_that_cannot_be_compared_is_kept(tmp_path):
    records = [{"org": "a", "text": JAM}, {"org": "b", "text": JAM}, {"text": JAM}, {"org": "a", "text": "x" * 40_000}]
    (source := tmp_path / "in.json").write_text(json.dumps(records))
    ran = call("dedupe", source, "--output", tmp_path / "out.json", "--scope", "org")
    assert ran.status == 1 and json.loads((tmp_path / "out.json").read_text()) == records


@pytest.mark.parametrize("seed", range(3))
def test_the_result_does_not_depend_on_the_order_of_the_rows(seed):
    rng = random.Random(seed)
    bases = [[f"w{rng.randrange(60)}" for _ in range(14)] for _ in range(12)]
    texts = [" ".join(rng.sample(rng.choice(bases), 12 + rng.randrange(2))) for _ in range(80)] * 2
    frame = pd.DataFrame({"text": texts, "row": range(160)})
    frame["id"], frame["created"] = rng.choices([1, 2, None], k=160), rng.choices(["2026-01-01", None], k=160)
    for keep_row in ("oldest", "newest", "longest"):
        marked = dedupe(frame, mark=True, keep_row=keep_row)
        assert 5 < marked["duplicate_group"].nunique() < 80
        assert dedupe(frame.sample(frac=1, random_state=seed), mark=True, keep_row=keep_row).sort_index().equals(marked)


def test_groups_are_what_matches_connect_under_the_idf_of_the_whole_table():
    rng = random.Random(1)
    texts = sorted({" ".join(sorted(rng.sample("abcdefghijklmn", 6))) for _ in range(150)})
    corpus = Corpus(match="cosine")
    corpus.add_many({"id": row, "text": text} for row, text in enumerate(texts))
    linked = np.zeros((len(texts), len(texts)), bool)
    for row in range(len(texts)):
        for match in corpus.similar(id=row, k=len(texts)):
            linked[row][int(match.id)] = match.similarity >= 0.85
    count, expected = connected_components(linked)
    groups = dedupe(pd.DataFrame({"text": texts}), mark=True, match="cosine", threshold=0.85, window=3)
    assert 5 < count < len(texts) - 5
    assert len({*zip(expected, groups["duplicate_group"], strict=True)}) == count == groups["duplicate_group"].nunique()


@pytest.mark.parametrize("others", [1, 150])
def test_a_flood_of_copies_hides_no_match(others):
    left, right = "a b c d e f g h", "i j k l m n o p"
    texts = [left + "!" * n for n in range(200)] + [right + "!" * n for n in range(others)] + [f"{left} {right}"]
    frame = pd.DataFrame({"id": range(len(texts)), "text": texts})
    settings = {"match": "cosine", "threshold": 0.1, "weighting": "sklearn"}
    assert (len(dedupe(frame[:-1], **settings)), len(dedupe(frame, **settings))) == (2, 1)


def test_a_pandas_frame_keeps_its_index_and_types():
    columns = {"text": pd.array([JAM, JAM, None, None], "string"), "size": pd.array([1, None, 3, 4], "Int8")}
    frame = pd.DataFrame(columns | {"created": ["3/4/2026", "2/14/2026", None, None]}, index=list("abaa"))
    pd.testing.assert_frame_equal(dedupe(frame), frame.iloc[1:])
    marked = dedupe(frame, mark=True)
    pd.testing.assert_frame_equal(marked[list(frame)], frame)
    assert marked["duplicate_of"].tolist() == ["b", pd.NA, pd.NA, pd.NA]
    pd.testing.assert_frame_equal(dedupe(frame[:0]), frame[:0])
    with pytest.raises(BadRecord, match=r"row 0: .*--text-field problem"):
        dedupe(pd.DataFrame({"title": ["Printer"], "problem": [JAM]}))


def test_a_polars_frame_keeps_its_types():
    frame = pl.DataFrame({"id": pl.Series([10, 9, 11], dtype=pl.UInt8), "text": [JAM, JAM, VPN]})
    assert dedupe(frame).equals(frame[1:]) and dedupe(frame).schema == frame.schema
    assert dedupe(frame, mark=True)["duplicate_of"].to_list() == ["9", None, None]


@pytest.mark.parametrize("library", [pd, pl])
def test_add_many_takes_a_frame_and_its_results_turn_into_one(library):
    frame = library.DataFrame({"id": [1, 2], "text": [JAM, JAM], "created": [datetime(2026, 3, 2), None]})
    results = Corpus().add_many(frame.set_index("id") if library is pd else frame)
    table = results.to_pandas() if library is pd else results.to_polars()
    assert list(table["id"]) == ["1", "2"] and list(table["match_count"]) == [0, 1]
    assert (table["duplicate_of"][1], table["similarity"][1], table["timestamp"][0].day) == ("1", 1.0, 2)
