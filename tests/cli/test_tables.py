import csv
import gzip
import io
import random
from contextlib import suppress
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from robustsat.cli.options import Reading
from robustsat.errors import InputError, LimitExceeded
from robustsat.inputs.tables import TableFile, source, text
from robustsat.inputs.tables.cells import read_cells, read_numbers
from robustsat.inputs.tables.layout import Shape, expect
from robustsat.inputs.values import number_reader, read_number
from robustsat.spec.categories import Categories
from robustsat.spec.columns import Columns

CLASSES = np.array(["bad risk", "good"])
NAMED = Shape(Columns.numeric(2, allows_nan=True, names=("âge", "net income")), CLASSES)
UNNAMED = Shape(Columns.numeric(2, allows_nan=True), CLASSES)
NUMBERED = Shape(Columns.numeric(3, allows_nan=True), np.array([0, 1]))
X, Y = [[26, 1487.5], [-48, 0.25], [7, 12]], ["good", "bad risk", "good"]
CLEAN = "âge,net income,y\n26,1487.5,good\n-48,0.25,bad risk\n7,12,good\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": CLEAN.replace("1487.5", '"1487,5"').replace("0.25", '"0,25"'),
    "thousands commas": CLEAN.replace("1487.5", '"1,487.5"'),
    "thousands points": EUROPEAN.replace("1487", "1.487"),
    "thousands spaces": EUROPEAN.replace("1487", "1\u00a0487"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.strip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n"),
    "a line of spaces": CLEAN.replace("\n-48", "\n  \n-48"),
    "rows of separators": CLEAN.replace("\n7", "\n,,\n7") + ",,\n",
    "title": "Report for 2024, final\n\n" + CLEAN,
    "padded title": "Report;;\r\n;;\r\n" + EUROPEAN.replace("\n", "\r\n"),
    "title of two lines": '"Report\nof today",,\n' + CLEAN,
    "Excel's separator line": "sep=;\n" + EUROPEAN,
    "capitals": CLEAN.upper(),
    "stray spaces": CLEAN.replace(",", " , "),
    "separate accent": CLEAN.replace("â", "a\u0302"),
    "typographic minus": CLEAN.replace("-", "−"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators on rows alone": CLEAN.replace("\n", ",\n").replace("y,", "y"),
    "trailing separator on the header alone": CLEAN.replace("y\n", "y,\n"),
    "pandas index": pd.DataFrame(X, columns=NAMED.columns.names).assign(y=Y).to_csv(),
}


@pytest.fixture
def read(tmp_path):
    def read(contents, shape=NAMED, name="t.csv", label="y", **reading):
        path = tmp_path / name
        if callable(contents):
            contents(path)
        else:
            path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        _, X, y, _ = TableFile(path, shape, Reading(label, **reading)).whole()
        return X.tolist(), None if y is None else y.tolist()

    return read


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book.save


@pytest.mark.parametrize("shape", [NAMED, UNNAMED], ids=["named", "unnamed"])
@pytest.mark.parametrize("variant", SAME)
def test_a_variant_reads_as_the_clean_file(read, variant, shape):
    assert read(SAME[variant], shape) == (X, Y)


@pytest.mark.parametrize("variant", ["clean", "title", "padded title", "blank rows"])
def test_the_header_is_found_with_no_name_to_look_for(read, variant):
    assert read(SAME[variant], UNNAMED, label="-1") == (X, Y)


def test_order_and_extra_columns_do_not_matter(read):
    contents = 'y,note,net_income,âge\ngood,"a,\nb",1487.5,26\nbad risk,,0.25,-48\ngood,x,12,7\n'
    assert read(contents) == (X, Y)


@pytest.mark.parametrize(
    "note", ["x" * 200_000, '"' + "x,\n" * 70_000 + '"'], ids=["line", "lines"]
)
def test_a_long_cell_in_the_first_row(read, note):
    contents = f"âge,net income,note,y\n26,1487.5,{note},good\n7,12,,good\n"
    assert read(contents) == ([X[0], X[2]], ["good"] * 2)


@pytest.mark.parametrize(
    "contents",
    [
        "1,5;a;2,5\n3,5;b;4,5\n",
        "1,5\ta;b\t2,5\n3,5\tc;d\t4,5\n",
        "1.5,a;b|c,2.5\n3.5,d;e|f,4.5\n",
        "a;b;c\n1.5;10,20,30,40;2.5\n3.5;10,20,30,40;4.5\n",
        '1.5|"a,"|2.5\n3.5|b|4.5\n',
        "A | B\n1.5;x|y;2.5\n3.5;x|y;4.5\n",
        "One; two\n1.5,a,2.5\n3.5,b,4.5\n",
    ],
)
def test_the_separator_is_found_among_other_marks(read, contents):
    assert read(contents, UNNAMED, label=None, ignore=("1",))[0] == [[1.5, 2.5], [3.5, 4.5]]


def test_without_a_header_columns_are_taken_in_order(read):
    assert read("\ufeff" + CLEAN.partition("\n")[2], label="2") == (X, Y)
    assert read("0,1,2\n", NUMBERED, label=None, header=False) == ([[0, 1, 2]], None)
    assert read("0,1,2\n3,4,5\n", NUMBERED, label=None, header=True) == ([[3, 4, 5]], None)


def test_a_model_without_names_still_knows_x0_and_x1(read):
    assert read("x1,id,x0\n1,2,3\n", UNNAMED, label=None) == ([[3, 1]], None)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("", "is empty"),
        ("âge,net income,y\n", "no rows of data"),
        (CLEAN.replace("0.25", "#DIV/0!"), r"line 3 \(row 1, .* column net income: got '#DIV/0!'"),
        ("Title\n\n" + CLEAN.replace("\n7", "\n\n7 kg"), r"line 7 \(row 2, .* column âge"),
        (CLEAN.replace("bad risk", "fair"), "row 1, .* column y: got 'fair'.*'bad risk', 'good'"),
        (CLEAN.replace("bad risk", ""), "row 1, .* column y: got ''"),
        (CLEAN.replace("0.25", "0,25"), "line 3 has 4 cells; expected 3"),
        (CLEAN.replace(",12,good", ",1"), "line 4 has 2 cells; expected 3"),
        ("âge,net income,y\nr1,26,1.5,good\n", "line 2 has 4 cells; expected 3"),
        (CLEAN.replace("12", '"1,2"'), "got '1,2'; expected a decimal point"),
        (EUROPEAN.replace("12", "1.2"), "got '1.2'; expected a decimal comma"),
        ("âge;net income;y\n26;1.234;good\n", "got '1.234'; expected --decimal"),
        ('âge,net income,y\n26,"1,234",good\n', "got '1,234'; expected --decimal"),
        ('âge,net income,y,note\n1,2,good,"big\n3,4,good,\n', "quote that is never closed"),
        (CLEAN.replace("net income", "wage"), "lacks the columns 'net income'"),
        ("âge,âge,net income,y\n1,2,3,good\n", "more than one column named 'âge'"),
        (CLEAN.replace(",y", ",z"), "no column 'y' for --label"),
        (CLEAN.encode("cp1252"), "--encoding"),
        (CLEAN.encode("utf-16"), "--encoding"),
        ("1 1:0.5 2:3\n0 2:1\n", "--format libsvm"),
        ("0,1,2\n3,4,5\n", "--header or --no-header"),
        ("1" * text.MAX_LINE, "past the limit"),
    ],
    ids=lambda value: repr(value)[-24:],
)
def test_a_doubtful_file_is_refused_with_its_cause(read, contents, message):
    with pytest.raises(InputError, match=message):
        read(contents)


def test_options_settle_what_a_file_leaves_open(read):
    contents = "âge;net income;y\n26;1.234;good\n"
    assert read(contents, decimal=".")[0] == [[26, 1.234]]
    assert read(contents, decimal=",")[0] == [[26, 1234]]
    assert read(contents + "0,5;2;good\n")[0] == [[26, 1234], [0.5, 2]]
    for encoding in ("cp1252", "utf-16"):
        assert read(CLEAN.encode(encoding), encoding=encoding) == (X, Y)
    with pytest.raises(InputError, match="3 columns for the model's 2 features"):
        read("id,a,b,y\n9,1,2,good\n", UNNAMED)
    assert read("id,a,b,y\n9,1,2,good\n", UNNAMED, ignore=("ID",))[0] == [[1, 2]]


def test_missing_values_and_numeric_labels(read):
    values, labels = read("a,b,c,y\n,NA,true,1.0\n?, n/a ,FALSE,0\n", NUMBERED)
    np.testing.assert_equal(values, [[np.nan, np.nan, 1], [np.nan, np.nan, 0]])
    assert labels == [1, 0]


def test_labels_that_differ_only_in_case_stay_apart(read):
    shape = UNNAMED._replace(classes=np.array(["Ab", "aB"]))
    assert read("a,b,y\n1,2,aB\n1,2, Ab\n", shape)[1] == ["aB", "Ab"]
    with pytest.raises(InputError, match="got 'ab'"):
        read("a,b,y\n1,2,ab\n", shape)


def test_categories_take_the_models_spelling(read):
    categories = {0: Categories(("NA", "Oslo"), allows_unseen=True), 1: Categories((1, 2))}
    shape = Shape(Columns.numeric(2, names=("city", "floor"), categories=categories), CLASSES)
    values, _ = read("city,floor\n oslo,2.0\nNA,1\nRome,1\n,1\n", shape, label=None)
    np.testing.assert_equal(values, [["Oslo", 2], ["NA", 1], ["Rome", 1], [np.nan, 1]])


def _libsvm(values, path):
    path.write_text("".join(f"1 1:{a!r} 2:{b!r} 3:{c!r}\n" for a, b, c in values.tolist()))


WRITERS = {
    "t.csv": lambda values, path: pd.DataFrame(values, columns=[*"abc"]).to_csv(path, index=False),
    "t [1]*.TSV.GZ": lambda values, path: path.write_bytes(
        gzip.compress("\n".join("\t".join(map(repr, row)) for row in values.tolist()).encode())
    ),
    "comma.csv": lambda values, path: pd.DataFrame(values, columns=[*"abc"]).to_csv(
        path, sep=";", decimal=","
    ),
    "t.parquet": lambda values, path: pd.DataFrame(
        values, columns=[*"abc"], index=np.arange(len(values)) ** 2
    ).to_parquet(path),
    "t.npy": lambda values, path: np.save(path, np.asfortranarray(values)),
    "fields.npy": lambda values, path: np.save(path, np.rec.fromarrays(values.T, names="a,b,c")),
    "t.libsvm": _libsvm,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_float64_is_read_exactly_across_chunks(read, name, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_CELLS", 200)
    monkeypatch.setattr(text, "MAX_PIECE", 3000)
    values = np.random.default_rng(0).integers(-(2**63), 2**63, (600, 3)).view(np.float64)
    values[~np.isfinite(values)] = 5e-324
    values[0] = 0.1, 2.2250738585072011e-308, 9007199254740993
    found, _ = read(lambda path: WRITERS[name](values, path), NUMBERED, name, label=None)
    assert found == values.tolist()


def test_an_irregular_line_in_a_later_block_neither_drops_nor_repeats_rows(read, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_CELLS", 200)
    monkeypatch.setattr(text, "MAX_PIECE", 3000)
    lines = [f"{row},0,good" for row in range(900)]
    contents = "\n".join(["âge,net income,y", *lines[:9], ",,", *lines[9:700], " ", *lines[700:]])
    assert [row[0] for row in read(contents)[0]] == list(range(900))
    with pytest.raises(InputError, match=r"line 804 \(row 800,"):
        read(contents.replace("800,", "x,"))


@pytest.mark.parametrize("row", [0, 500, 899])
@pytest.mark.parametrize(
    "cell",
    ["", " 1.5\t", '"2"', '"1,487.5"', "+.5e1", "nan", "NA", "-inf", "0x10", "1_0", "true", '"3'],
)
def test_numbers_read_directly_are_those_read_as_text(read, monkeypatch, cell, row):
    monkeypatch.setattr(source, "BLOCK_CELLS", 200)
    monkeypatch.setattr(text, "MAX_PIECE", 3000)
    lines = [f"good,{each}.25,{cell if each == row else 7}" for each in range(900)]

    def outcome():
        try:
            return repr(read("\n".join(["y,âge,net income", *lines])))
        except InputError as error:
            return str(error)

    directly = outcome()
    monkeypatch.setattr(
        "robustsat.inputs.tables.read_numbers",
        lambda columns, names, decimal: [
            read_cells(column, name, number_reader(decimal), float)
            for column, name in zip(columns, names, strict=True)
        ],
    )
    assert directly == outcome()


@pytest.mark.parametrize("piece", [1, 7, 60, 2**22])
def test_cells_are_those_of_pythons_csv_reader(tmp_path, monkeypatch, piece):
    monkeypatch.setattr(text, "MAX_PIECE", piece)
    rng, path, read = random.Random(piece), tmp_path / "t.csv", 0
    parts = [*'"""",\n\r \0é\ufeff\\\x1c\u2028', "\r\n", "x" * 40, "1234567"]

    def cell():
        raw = "".join(rng.choices(parts, k=rng.randrange(4)))
        quoted = '"' + raw.replace('"', '""') + '"'
        return rng.choices([raw, quoted, quoted + 'x"', "", "y" * 30], [1, 15, 3, 4, 4])[0]

    for _ in range(60):
        rows = [f"{cell()},{cell()}" + rng.choice(["\n", "\r", "\r\n", "\n \n"]) for _ in range(9)]
        body = "1,2\n" * text.HEAD_ROWS + "".join(rows) + "3,4"
        path.write_bytes(f"a,b\n{body}".encode())
        wanted = [row for row in csv.reader(io.StringIO(body, newline="")) if "".join(row).strip()]
        table = text.open_text(path, expect(None, Reading()), Reading())
        found = (list(row) for block in table.blocks([0, 1]) for row in zip(*block, strict=True))
        if any(len(row) != 2 for row in wanted) or wanted[-1] != ["3", "4"]:
            with pytest.raises(InputError, match=r"line \d+ has \d+ cells|never closed"):
                list(found)
        else:
            assert list(found) == wanted
            read += 1
    assert read > 20


def test_control_characters_in_long_cells_stay_as_they_are(tmp_path):
    rng, parts = random.Random(0), [*'",\n\0\0\1ab', "x" * 13, "y" * 40]
    rows = [["z" + "".join(rng.choices(parts, k=5)), "z" * 20] for _ in range(20_000)]
    with (path := tmp_path / "t.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["a", "b"], *rows])
    table = text.open_text(path, expect(None, Reading("a")), Reading())
    assert [list(row) for block in table.blocks([0, 1]) for row in zip(*block, strict=True)] == rows


def test_a_long_line_or_an_endless_quote_after_the_first_rows_is_refused(read):
    start = CLEAN + "1,2,good\n" * text.HEAD_ROWS
    with pytest.raises(LimitExceeded, match="line past the limit"):
        read(start + "1" * text.MAX_LINE + ",2,good\n")
    with pytest.raises(LimitExceeded, match="quote that is not closed"):
        read(start + '"' + ("1" * 999 + ",2,good\n") * 9000)


@pytest.mark.parametrize("decimal", [".", ",", None])
def test_any_spelling_of_a_number_is_read_in_bulk_as_it_is_alone(decimal):
    rng = random.Random(0)
    parts = [*"+-.,e0 \u00a0", "1", "234", "9" * 17, "E-32", "e30", "0" * 330, "nan", "inf"]
    cells = ["".join(rng.choices(parts, k=rng.randrange(6))) for _ in range(4000)]
    numbers = {c: n for c in cells if (n := read_number(c, decimal)) is not None}
    (found,) = read_numbers([source.as_texts(list(numbers))], ["x"], decimal)
    assert list(map(repr, found.tolist())) == list(map(repr, numbers.values()))
    for cell in sorted(set(cells) - set(numbers))[::10]:
        with pytest.raises(InputError, match="row 1, column x"):
            read_numbers([source.as_texts(["1", cell])], ["x"], decimal)


def test_a_wide_table_with_quotes_and_decimal_commas(read):
    values = np.random.default_rng(0).random((5, 400)).round(4)
    for quoting, separator in [(0, ";"), (1, ";"), (1, ",")]:
        contents = (
            pd.DataFrame(values)
            .add_prefix("pixel ")
            .to_csv(sep=separator, decimal=",", index=False, quoting=quoting)
        )
        assert (
            read(contents, Shape(Columns.numeric(400), CLASSES), label=None)[0] == values.tolist()
        )


def test_parquet_types(read):
    columns = {
        "âge": pa.array([Decimal("0.1"), None]),
        "net income": pa.array([0.1, None], pa.float32()),
        "y": pa.array(["GOOD", "good"]).dictionary_encode(),
        "unused": [[1], [2]],
    }
    found = read(lambda path: pyarrow.parquet.write_table(pa.table(columns), path), name="t.pq")
    np.testing.assert_equal(found, ([[0.1, float(np.float32(0.1))], [np.nan] * 2], ["good"] * 2))


@pytest.mark.parametrize(
    "column",
    [
        pa.array(["1", None], pa.large_string()), pa.array([b"1", None]), pa.array([True, None]),
        pa.array([1, None], pa.uint8()), pa.array(np.float16([1, np.nan])),
    ],
    ids=lambda column: str(column.type),
)  # fmt: skip
def test_rarer_parquet_types(read, column):
    table = pa.table({"a": column, "b": pa.nulls(2)})
    found = read(lambda path: pyarrow.parquet.write_table(table, path), UNNAMED, "t.pq", None)
    np.testing.assert_equal(found[0], [[1, np.nan], [np.nan, np.nan]])


@pytest.mark.parametrize("limit", ["MAX_CELLS", "MAX_FILE_BYTES"])
def test_a_workbook_past_a_limit_is_refused(read, monkeypatch, limit):
    monkeypatch.setattr(f"robustsat.inputs.tables.sheets.{limit}", 5)
    with pytest.raises(LimitExceeded, match="limit of 5"):
        read(workbook(data=X), name="t.xlsx")


def test_a_workbook_with_a_cover_a_title_and_a_margin(read):
    rows = [["Report"], [], [None, "ÂGE ", "net income", "y"]]
    rows += [[None, *x, y] for x, y in zip(X, Y, strict=True)]
    assert read(workbook(cover=[["Hello"]], data=rows), name="t.xlsx") == (X, Y)
    twice = workbook(train=rows[:4], test=rows)
    with pytest.raises(InputError, match="'train', 'test'; choose one with --sheet"):
        read(twice, name="t.xlsx")
    assert read(twice, name="t.xlsx", sheet="Test") == (X, Y)


@pytest.mark.parametrize("cell", ["#DIV/0!", "=1+1", 1.234])
def test_a_workbooks_doubtful_cell_is_never_taken_for_another_value(read, cell):
    rows = [["âge", "net income", "y"], ["1,5", "2,5", "good"], [1, cell, "good"]]
    with pytest.raises(InputError, match="row 3 of the sheet, column net income"):
        read(workbook(data=rows), name="t.xlsx")


def test_libsvm_says_what_it_cannot_know(read):
    def libsvm(contents, shape=NUMBERED, **reading):
        return read(contents, shape, "t.svm", None, **reading)

    assert libsvm("1 1:2 3:4 # note\n\n0 2:5\n") == ([[2, 0, 4], [0, 5, 0]], [1, 0])
    assert read("1 1:2 3:4\n", NUMBERED, "a9a", None, format="libsvm") == ([[2, 0, 4]], [1])
    assert libsvm("+1 0:2 2:4\n") == ([[2, 0, 4]], [1])
    assert libsvm("1 1:2\n", first_index=0)[0] == [[0, 2, 0]]
    np.testing.assert_equal(libsvm("1 1:0 3:4\n", absent="missing")[0], [[0, np.nan, 4]])
    for contents, shape, message in [
        ("1 1:2\n", NUMBERED, "--first-index"),
        ("1 4:2\n", NUMBERED, "index 4; expected 1 to 3"),
        ("1 3:2\n1 3:x\n", NUMBERED, "line 2 is not LIBSVM"),
        ("1 3:2\n", NUMBERED._replace(from_xgboost=True), "--absent"),
        ("1 2000000000:2\n", None, "the limit is"),
    ]:
        with pytest.raises(InputError, match=message):
            libsvm(contents, shape)


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.npy", "t.csv.gz", "t.svm", "t.xls"])
@pytest.mark.parametrize("contents", [b"", b"PK\x03\x04 not that format"])
def test_a_file_of_another_format_is_refused(read, name, contents):
    with pytest.raises(InputError, match=name):
        read(contents, name=name, label=None)


def test_a_cut_gzip_file_and_a_pickled_array_are_refused(read):
    with pytest.raises(InputError, match="cannot be read"):
        read(gzip.compress((CLEAN + "1,2,good\n" * 9999).encode())[:-9], name="t.csv.gz")
    with pytest.raises(InputError, match="cannot be read"):
        read(lambda path: np.save(path, np.array([[{}, {}]])), name="t.npy", label=None)


@settings(max_examples=100)
@given(st.lists(st.sampled_from([*',;\t"\n\r .-e\0', "1", "234", "good", "y", "é"]), max_size=30))
def test_any_text_is_read_or_refused(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "fuzz.csv"
    for header, shape in [("", UNNAMED), ("âge,net income,y\n", NAMED), ("", None)]:
        path.write_bytes((header + "".join(pieces)).encode())
        with suppress(InputError):
            table = TableFile(path, shape, Reading())
            assert table.whole().X.shape == (table.count(), len(table.names))


@given(st.floats(allow_nan=False))
def test_a_number_in_any_spelling_keeps_its_value(number):
    assert read_number(f"{number:,}", ".") == number
    assert read_number(f"{number:,}".translate(str.maketrans(",.", ".,")), ",") == number


@pytest.mark.parametrize(
    "cell", ["10²", "1,23,4", "1.2.3", "0x10", "1_000", "-", "e5", "5%", "1 2"]
)
def test_what_only_resembles_a_number_is_not_one(cell):
    assert read_number(cell, ".") is read_number(cell, ",") is None
