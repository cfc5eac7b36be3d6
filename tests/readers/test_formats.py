"""Excel, Parquet, JSON and ARFF."""

import datetime as dt
import decimal
import io
import json
import sys
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cbr import CBRError, CBRWarning, limits, read_cases, resources
from cbr.errors import LimitError
from cbr.readers import CaseFile, read_queries, write_table

TABLE = {
    "code": ["007", "012", "100"],
    "size": [0.1 + 0.2, None, -2.0],
    "count": [1, 20, 300],
    "day": [dt.datetime(2024, 1, 2), dt.datetime(2024, 1, 2, 3, 4, 5), None],
    "ok": [True, None, False],
    "y": ["a", "b é", "a"],
}
ROWS = [dict(zip(TABLE, row, strict=True)) for row in zip(*TABLE.values(), strict=True)]
SUFFIXES = ["csv", "tsv", "xlsx", "parquet", "json", "jsonl"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_gives_the_same_cases(tmp_path, monkeypatch, suffix):
    path = tmp_path / f"data.{suffix}"
    write_table(path, TABLE)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
    for cases in (read_cases(path, "y"), read_cases("-", "y")):
        assert cases.rows() == ROWS
        assert " ".join(cases.kinds.values()) == "category number number date boolean category"


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "json"])
def test_a_truncated_file(tmp_path, suffix):
    path = tmp_path / f"data.{suffix}"
    write_table(path, TABLE)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(CBRError, match="not"):
        read_cases(path)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_number_as_the_mark_of_a_gap(tmp_path, suffix):
    write_table(tmp_path / f"data.{suffix}", {"x": [1, -999, 3]})
    assert read_cases(tmp_path / f"data.{suffix}", missing=["-999"])[1] == {"x": None}


@pytest.fixture
def workbook(tmp_path):
    def write(change=lambda sheet: None, **sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        change(sheet)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return write


def test_excel_as_people_lay_it_out(workbook):
    def change(sheet):
        sheet.merge_cells("B4:B5")
        sheet["C4"].number_format = "00000"

    rows = [["Sales"], [], [None, "area", "zip", "x"], [None, "north", 1067, "1,5"]]
    rows += [[None, None, 75001, 0], [], [None, "south", 10115, "#N/A"]]
    with pytest.warns(CBRWarning):
        cases = read_cases(workbook(change, data=rows))
    assert [list(row.values()) for row in cases.rows()] == [
        ["north", "01067", 1.5],
        ["north", "75001", 0],
        ["south", "10115", None],
    ]


def test_sheets(workbook):
    path = workbook(first=[["a", "b"], [1, 2]], second=[["x", "y"], [3, "u"]])
    with pytest.warns(CBRWarning, match="read the sheet 'second'"):
        assert read_cases(path, "y")[0] == {"x": 3, "y": "u"}
    assert read_cases(path, sheet="FIRST")[0] == read_cases(path, sheet=2)[0] == {"a": 1, "b": 2}
    with pytest.raises(CBRError, match="Did you mean 'second'"):
        read_cases(path, sheet="secnd")


@pytest.mark.parametrize(
    ("cell", "message"), [("ten", "row 4, column 'x': 'ten'"), ("=A2+1", "A4 has no saved result")]
)
def test_excel_errors_name_the_row(workbook, cell, message):
    with pytest.raises(CBRError, match=message):
        read_cases(workbook(data=[["x", "y"], [1, "a"], [2, "b"], [cell, "a"]]))


def test_a_workbook_past_the_limit(workbook, monkeypatch):
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 100)
    with pytest.raises(LimitError, match="unpacks"):
        read_cases(workbook(data=[["x"], [1]]))


def test_durations_and_times_of_day(workbook, tmp_path):
    rows = [[dt.timedelta(hours=26), dt.time(8, 30)], [dt.timedelta(minutes=90), dt.time(17)]]
    file = CaseFile(workbook(data=[["took", "at"], *rows]))
    assert file.cases.kinds == {"took": "duration", "at": "time"}
    assert [list(row.values()) for row in file.cases.rows()] == rows
    file.copy_rows([0, 1], tmp_path / "out.csv")
    assert read_queries(tmp_path / "out.csv", file.cases).to_numpy().tolist() == rows


def test_day_numbers_follow_the_system_of_their_workbook(workbook):
    path = workbook(
        lambda x: setattr(x.parent, "epoch", dt.datetime(1904, 1, 1)), a=[["d"], [43830]]
    )
    with pytest.warns(CBRWarning, match="2024-01-01"):
        assert read_cases(path, kinds={"d": "date"})[0] == {"d": dt.datetime(2024, 1, 1)}


def test_styles_under_another_name(workbook, tmp_path):
    def padded(sheet):
        sheet["B2"].number_format = "0000"

    path = workbook(padded, data=[["day", "zip"], [dt.date(2024, 1, 2), 12]])
    with zipfile.ZipFile(path) as usual, zipfile.ZipFile(tmp_path / "t.xlsx", "w") as renamed:
        for name in usual.namelist():
            content = usual.read(name).replace(b"styles.xml", b"looks.xml")
            renamed.writestr(name.replace("styles.xml", "looks.xml"), content)
    assert read_cases(tmp_path / "t.xlsx")[0] == {"day": dt.datetime(2024, 1, 2), "zip": "0012"}


def ods_cell(value, extra=""):
    kind = '"string"' if isinstance(value, str) else f'"float" office:value="{value}"'
    text = f"<text:p>{value}</text:p>"
    return f"<table:table-cell {extra} office:value-type={kind}>{text}</table:table-cell>"


def ods_row(*cells, extra=""):
    cells = [x if str(x).startswith("<") else ods_cell(x) for x in cells]
    return f"<table:table-row {extra}>{''.join(cells)}</table:table-row>"


def write_ods(path, **sheets):
    tables = "".join(
        f'<table:table table:name="{name}">{"".join(rows)}</table:table>'
        for name, rows in sheets.items()
    )
    urn = "urn:oasis:names:tc:opendocument:xmlns"
    media = "application/vnd.oasis.opendocument.spreadsheet"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", media)
        archive.writestr(
            "META-INF/manifest.xml",
            f'<manifest:manifest xmlns:manifest="{urn}:manifest:1.0" manifest:version="1.2">'
            f'<manifest:file-entry manifest:full-path="/" manifest:media-type="{media}"/>'
            '<manifest:file-entry manifest:full-path="content.xml" manifest:media-type="text/xml"/>'
            "</manifest:manifest>",
        )
        archive.writestr(
            "content.xml",
            '<?xml version="1.0" encoding="UTF-8"?>'
            f'<office:document-content xmlns:office="{urn}:office:1.0" '
            f'xmlns:table="{urn}:table:1.0" xmlns:text="{urn}:text:1.0" office:version="1.2">'
            f"<office:body><office:spreadsheet>{tables}"
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return path


def test_an_opendocument_spreadsheet_is_read(tmp_path):
    table = [["mass", "tree"], [1.5, "oak"], [2.5, "fir"], [4.25, "oak"], [8, "fir"]]
    path = write_ods(tmp_path / "t.ods", Trees=[ods_row(*row) for row in table])
    cases = read_cases(path, outcome="tree")
    assert list(cases.columns()["mass"]) == [1.5, 2.5, 4.25, 8]
    assert cases.columns()["tree"] == ["oak", "fir", "oak", "fir"]


def test_a_cell_merged_down_an_opendocument_sheet_fills_its_rows(tmp_path):
    # The format writes equal neighbours once, with their count.
    twice = 'table:number-columns-repeated="2"'
    covered = "<table:covered-table-cell/>"
    trees = [
        ods_row("<table:table-cell/>", extra='table:number-rows-repeated="2"'),
        ods_row("a", "b", "site", "tree"),
        ods_row(ods_cell(1, twice), ods_cell("hill", 'table:number-rows-spanned="3"'), "oak"),
        ods_row(2, 3, covered, "fir"),
        ods_row(4, 5, covered, "yew"),
        ods_row(6, 7, "<table:table-cell/>", "ash"),
    ]
    other = [ods_row("x")] * 5 + [ods_row(0, 0, ods_cell(0, 'table:number-rows-spanned="2"'))]
    path = write_ods(tmp_path / "t.ods", Other=other, Trees=trees)
    assert read_cases(path, sheet="Trees").columns()["site"] == ["hill", "hill", "hill", None]


@pytest.mark.filterwarnings("error::DeprecationWarning")
def test_merges_are_asked_for_and_not_left_to_a_default_that_will_change(workbook):
    rows = [["site", "y"], ["hill", 1], [None, 2]]
    path = workbook(lambda sheet: sheet.merge_cells("A2:A3"), data=rows)
    assert read_cases(path).columns()["site"] == ["hill", "hill"]


@pytest.mark.parametrize(
    "index", [pd.RangeIndex(4, 8, 2, name="ref"), pd.Index([4, 6], name="ref")]
)
def test_the_index_of_a_parquet_file(tmp_path, index):
    pd.DataFrame({"x": [1.5, 2]}, index).to_parquet(tmp_path / "t.parquet")
    assert read_cases(tmp_path / "t.parquet", id="ref").ids == [4, 6]
    with pytest.warns(CBRWarning, match="'ref'.*index"):
        cases = read_cases(tmp_path / "t.parquet")
    assert (cases.schema.names, cases[1]) == (("x",), {"x": 2, "ref": 6})


def test_categories_of_numbers_in_parquet(tmp_path):
    table = {"a": pd.Categorical([20, 10, None]), "b": pd.Categorical([3, 1, 2], ordered=True)}
    pd.DataFrame(table).to_parquet(tmp_path / "t.parquet")
    cases = read_cases(tmp_path / "t.parquet")
    assert (cases.kinds, cases[0]) == ({"a": "category", "b": [1, 2, 3]}, {"a": 20, "b": 3})


def test_parquet_types(tmp_path):
    moment = pd.Timestamp("2024-01-01 01:00:00.000000001", tz="Europe/Paris")
    frame = pd.DataFrame(
        {
            "grade": pd.Categorical(["low", "high"], ["low", "mid", "high"], ordered=True),
            "zip": ["10115", "NA"],
            "long": [2**60 + 1, 2**60],
            "whole": pd.array([1, None], dtype="Int64"),
            "price": [decimal.Decimal("1.50"), decimal.Decimal("2.25")],
            "when": [moment, None],
            "tags": [["a"], ["b", "c"]],
        },
        index=[9, 4, 5][:2],
    )
    pq.write_table(pa.Table.from_pandas(frame), tmp_path / "data.parquet")
    cases = read_cases(tmp_path / "data.parquet")
    assert cases.kinds["grade"] == ["low", "mid", "high"]
    assert [list(row.values()) for row in cases.rows()] == [
        ["low", "10115", str(2**60 + 1), 1, 1.5, dt.datetime(2024, 1, 1), ["a"]],
        ["high", "NA", str(2**60), None, 2.25, None, ["b", "c"]],
    ]


RECORDS = [{"x": 1.5, "y": "a"}, {"x": None, "y": "b"}]


@pytest.mark.parametrize(
    "table",
    [
        RECORDS,
        [{"x": "1.5", "y": "a"}, {"y": "b"}],
        {"data": RECORDS},
        {"x": [1.5, None], "y": ["a", "b"]},
        {"x": {"0": 1.5}, "y": {"0": "a", "1": "b"}},
        {"columns": ["x", "y"], "index": [0, 1], "data": [[1.5, "a"], [None, "b"]]},
        [["x", "y"], [1.5, "a"], [None, "b"]],
    ],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_shapes_of_json(file, table, indent):
    assert read_cases(file(json.dumps(table, indent=indent), "data.json")).rows() == RECORDS


def test_json_rows_by_key(file):
    cases = read_cases(file(json.dumps({"p": RECORDS[0], "q": RECORDS[1]}), "a.json"), id="id")
    assert (cases.ids, cases.rows()) == (["p", "q"], RECORDS)


def test_json_keys_match_despite_case(file):
    with pytest.warns(CBRWarning, match="line 2.*'X '"):
        cases = read_cases(file('{"x": 1.5, "y": "a"}\n{"y": "b", "X ": null}\n', "a.jsonl"))
    assert cases.rows() == RECORDS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"x": 1}\n\n{"x": }\n', "line 3: this is not JSON"),
        ('{"x": 1}\n5\n', "line 2: 5 is not a row"),
        ('[{"x": 1, "x": 2}]', "key 'x' twice"),
        ('[{"x": 1}, {"x": 2}, {"x": "two"}]', "record 3, column 'x'"),
        ('[{"x": 1}, {"x": Infinity}]', "record 2.*infinite"),
        ('{"x": [1], "y": [1, 2]}', "differ in length"),
        ('{"a": [{"x": 1}], "b": [{"x": 2}]}', "--sheet"),
        ('[{"x": "\\ud800"}]', "half of a character"),
        ("[]", "no rows"),
        ('[{"x": ' + "[" * 33 + "]" * 33 + "}]", "nested"),
        pytest.param("[" * 100_000, "nested", id="deep"),
        pytest.param('[{"x": "' + "x" * 1_000_001 + '"}]', "record 1.*limit", id="long"),
    ],
)
def test_bad_json(file, text, message):
    with pytest.raises(CBRError, match=message):
        read_cases(file(text, "data.json"))


def test_a_json_document_too_big_for_memory(file, monkeypatch):
    monkeypatch.setattr(resources, "_memory", 100)
    with pytest.raises(LimitError, match="JSON Lines"):
        read_cases(file(json.dumps(RECORDS), "data.json"))


ARFF = (
    "% made up\n@RELATION r\n@attribute c { 'dark red', blue }\n@attribute 'my x' NUMERIC\n@data\n"
)


def test_arff_quoting(file):
    cases = read_cases(file(ARFF + "'dark red',1\nblue,?\n?,3 % note\n", "a.arff"))
    assert cases.rows() == [
        {"c": "dark red", "my x": 1},
        {"c": "blue", "my x": None},
        {"c": None, "my x": 3},
    ]


def test_arff_strings_dates_and_sparse_rows(file):
    text = (
        '@relation r\n@attribute s string\n@attribute d date "dd/MM/yyyy"\n@attribute n real\n'
        "@attribute y {0,1}\n@data\n'it\\'s, 5%',01/02/2024,1.234,1\n\"?\",?,2,0\n{0 NA, 3 1}\n{}\n"
    )
    assert [list(row.values()) for row in read_cases(file(text, "a.arff"), "y").rows()] == [
        ["it's, 5%", dt.datetime(2024, 2, 1), 1.234, 1],
        ["?", None, 2, 0],
        ["NA", None, 0, 1],
        [None, None, 0, 0],
    ]


@pytest.mark.parametrize(
    ("format", "cell"),
    [("MM/dd/yyyy", "02/01/2024"), ("yyyy-dd-MM", "2024-01-02"), ("ddMMyy'T'HH", "010224T00")],
)
def test_each_arff_column_follows_its_declaration(file, format, cell):
    text = f'@relation r\n@attribute a date dd/MM/yyyy\n@attribute b date "{format}"\n'
    cases = read_cases(file(f"{text}@attribute s string\n@data\n01/02/2024,{cell},101\n", "a.arff"))
    assert cases[0] == {"a": dt.datetime(2024, 2, 1), "b": dt.datetime(2024, 2, 1), "s": "101"}


def test_keel(file):
    text = (
        "@relation k\n@attribute A real[0.0,9.0]\n@attribute B integer [1, 5]\n@attribute C{u,v}\n"
        "@inputs A, B\n@outputs C\n@data\n1.5, 2, u\n<null>, 3, v\n"
    )
    rows = read_cases(file(text, "a.dat"), "c").rows()
    assert rows == [{"A": 1.5, "B": 2, "C": "u"}, {"A": None, "B": 3, "C": "v"}]


def test_an_undeclared_arff_value_is_reported(file):
    with pytest.warns(CBRWarning, match="line 6, column 'c': 'green'"):
        assert read_cases(file(ARFF + "green,1\n", "a.arff"))[0]["c"] == "green"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ARFF + "blue,1,2\n", "line 6: 3 values"),
        (ARFF + "'blue,1\n", "line 6: a quote"),
        (ARFF + "blue,one\n", "line 6, column 'my x'"),
        (ARFF + "{5 1}\n", "line 6.*index"),
        (ARFF, "no rows"),
        (ARFF.replace("@data\n", ""), "no @data"),
        (ARFF.replace("NUMERIC", "relational"), "line 4.*relational"),
    ],
)
def test_bad_arff(file, text, message):
    with pytest.raises(CBRError, match=message):
        read_cases(file(text, "a.arff"))


def test_digits_in_quotes_beside_true_numbers_are_reported(tmp_path):
    path = tmp_path / "t.json"
    path.write_text('[{"zip": "75001", "x": 1}, {"zip": "-1.50", "x": 2}]')
    with pytest.warns(CBRWarning, match="column 'zip': text that is read as numbers"):
        assert read_cases(path)[1] == {"zip": -1.5, "x": 2}
    assert read_cases(path, kinds={"zip": "text"})[1] == {"zip": "-1.50", "x": 2}
