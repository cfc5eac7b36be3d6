"""Messy text files give the result of their clean form."""

import gzip
import io
import sys

import pytest

from cbr import CBRError, CBRWarning, limits, read_cases
from cbr.errors import LimitError
from cbr.readers import iter_queries

HEADER, BODY = (
    "town,size,rooms,y\n",
    "Orléans,1.5,3,a\nLe Mans,20.25,4,b\nSète,-3.0,1,a\nPau,7.5,2,b\n",
)
CLEAN = HEADER + BODY
ROWS = [
    {"town": "Orléans", "size": 1.5, "rooms": 3, "y": "a"},
    {"town": "Le Mans", "size": 20.25, "rooms": 4, "y": "b"},
    {"town": "Sète", "size": -3.0, "rooms": 1, "y": "a"},
    {"town": "Pau", "size": 7.5, "rooms": 2, "y": "b"},
]
QUOTED = "".join('"' + line.replace(",", '" , "') + '" \n' for line in CLEAN.splitlines())

SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "bars": CLEAN.replace(",", "|"),
    "declared separator": "sep=:\n" + CLEAN.replace(",", ":"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "end-of-file mark": CLEAN + "\x1a",
    "empty rows": "\n,,,\n" + CLEAN.replace("b\n", "b\n\n , ,,\n"),
    "stray spaces": CLEAN.replace(",", " ,\xa0"),
    "zero bytes as padding": CLEAN.replace("Pau", "Pau\0\0"),
    "spaces round quotes": QUOTED,
    "single quotes": QUOTED.replace('"', "'"),
    "single quotes under a bare header": HEADER + QUOTED.replace('"', "'").partition("\n")[2],
    "separator after each case": HEADER + BODY.replace("\n", ",\n"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32")},
}
REPORTED = {
    "title": ("Houses\n\n" + CLEAN, "above line 3"),
    "padded titles": ("Houses,,,\nMade:,2024-01-01,,\n" + CLEAN, "above line 3"),
    "title with commas": ("Houses, by town, 2024\n" + CLEAN, "above line 2"),
    "as wide as the table": ("By,Ann,on,2024-01-01\n" + CLEAN, "above line 2"),
    "many titles": ("Note\n" * 30 + CLEAN.replace(",", ";"), "above line 31"),
    "comment above": ("# one, two, three, four\n" + CLEAN, "above line 2"),
    "groups above": (",Measures,,Result\n" + CLEAN, "above line 2"),
    "comment within": (CLEAN.replace("Sète", "# checked\nSète"), "line 4: .*comment"),
    "units": (HEADER + ",m2,count,\n" + BODY, "line 2: .*units"),
    "units with a dash": (HEADER + ",$,-,\n" + BODY, "line 2: .*units"),
    "units of one": (HEADER + "-,m2,1,-\n" + BODY, "line 2: .*units"),
    "a rule": (HEADER + "----,====,---,-\n" + BODY, "line 2: .*units"),
    "orange": ((HEADER + "s,c,c,d\nmeta,,,class\n" + BODY).replace(",", "\t"), "types"),
    "orange without roles": ((HEADER + "d,c,c,d\n,,,\n" + BODY).replace(",", "\t"), "types"),
    "orange with values": ((HEADER + "d,c,c,a b\n,,,class\n" + BODY).replace(",", "\t"), "types"),
    "header again": (CLEAN.replace("Sète", HEADER + "Sète"), "line 4: .*header"),
    "total": (CLEAN + "Total,26.25,10,\n", "line 6: .*'Total'"),
    "source": (CLEAN + "Source: a survey,,,\n", "line 6: .*footer"),
    "note apart": (CLEAN + "\nDraft\n\n", "line 7: .*footer"),
    "empty column": (CLEAN.replace("\n", ",\n"), "column 5: empty"),
    "indented": ("".join(f",{line}\n" for line in CLEAN.splitlines()), "column 1: empty"),
    "index": (
        "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
        "row numbers",
    ),
    "side note": (CLEAN.replace("4,b", "4,b,,see me"), "line 3: .*beside"),
    "notes of several cells": (CLEAN + "Source:,a survey,,\n,in square metres,,\n", "footer"),
    "survey": (HEADER + ",Response,Response,Response\n" + BODY, "two rows"),
}


@pytest.mark.parametrize("name", SAME)
def test_same_as_clean(file, name):
    assert read_cases(file(SAME[name]), "y").rows() == ROWS


@pytest.mark.parametrize("name", REPORTED)
@pytest.mark.parametrize("outcome", ["y", None])
def test_same_as_clean_and_reported(file, name, outcome):
    content, message = REPORTED[name]
    with pytest.warns(CBRWarning, match=message):
        assert read_cases(file(content), outcome).rows() == ROWS


@pytest.mark.parametrize("name", ["semicolons", "utf-16", "gzip"])
def test_standard_input(monkeypatch, name):
    content = SAME[name] if isinstance(SAME[name], bytes) else SAME[name].encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert read_cases("-", "y").rows() == ROWS
    assert not sys.stdin.closed


def test_spaces_as_separator(file):
    cases = read_cases(file("a  b y\n 1  2.5 u\n10 3 v\n", "data.txt"), "y")
    assert cases.rows() == [{"a": 1, "b": 2.5, "y": "u"}, {"a": 10, "b": 3, "y": "v"}]


def test_one_column_of_phrases_is_not_cut(file):
    assert read_cases(file("my town\nLe Mans\nNew York\n"))[1] == {"my town": "New York"}


def test_one_column_of_decimal_commas(file):
    assert list(read_cases(file("my size\n1,5\n2\n3,25\n")).columns()["my size"]) == [1.5, 2, 3.25]


def test_row_numbers_can_be_the_id(file):
    assert read_cases(file(",a\n4,1.5\n9,2\n"), id="x0").ids == [4, 9]


@pytest.mark.parametrize(
    ("encoding", "towns"),
    [
        ("cp1252", "Orléans Sète Besançon Nîmes Béziers Angoulême Créteil"),
        ("cp1250", "Łódź Kraków Gdańsk Wrocław Poznań Białystok Częstochowa Toruń Świnoujście"),
        ("cp1251", "Москва Санкт-Петербург Новгород Екатеринбург Челябинск"),
        ("cp1253", "Αθήνα Θεσσαλονίκη Πάτρα Ηράκλειο Λάρισα Βόλος Ιωάννινα Χανιά"),
        ("cp949", "서울특별시 부산광역시 대구광역시 인천광역시 광주광역시"),
    ],
    ids=["western", "polish", "russian", "greek", "korean"],
)
def test_code_pages(file, encoding, towns):
    path = file(("town,x\n" + "".join(f"{x},1\n" for x in towns.split())).encode(encoding))
    with pytest.warns(CBRWarning, match="the text is read as.*--encoding"):
        assert read_cases(path).columns()["town"] == towns.split()
    assert read_cases(path, encoding=encoding).columns()["town"] == towns.split()


def test_single_quotes_hold_separators_and_apostrophes(file):
    text = "name,n\n'Smith, Jo','1'\n'O'Brien','2'\n'D''Arcy','3'\n'O\\'Neil','4'\nit's,5\n"
    names = ["Smith, Jo", "O'Brien", "D'Arcy", "O'Neil", "it's"]
    assert read_cases(file(text)).columns()["name"] == names


def test_a_few_single_quotes_are_text(file):
    names = ["'Tis so", "'Heroes'", "Low", "Lodger"]
    assert read_cases(file("name,n\n" + ",1\n".join([*names, ""]))).columns()["name"] == names


IMPORT_IDS = ",".join(['"{""ImportId"":1}"'] * 4) + "\n"
ANSWERS = "".join(
    f"{i},{'yes' if i % 2 else 'no'},{'tea' if i % 3 else ''},milk\n" for i in range(12)
)


@pytest.mark.parametrize(
    ("top", "names"),
    [
        ("n,Cycle?,Drink?,\n,Response,tea,milk\n", ["n", "Cycle?", "Drink? tea", "Drink? milk"]),
        ("n,a,b,c\n,Antwort,Antwort,Antwort\n", list("nabc")),
        ("n,a,b,c\nNumber,Cycle?,Tea?,Milk?\n" + IMPORT_IDS, list("nabc")),
    ],
)
def test_the_rows_under_the_questions_of_a_survey_are_no_cases(file, top, names):
    with pytest.warns(CBRWarning, match="two rows|passed over"):
        cases = read_cases(file(top + ANSWERS))
    assert (len(cases), list(cases.kinds)) == (12, names)


def test_a_last_case_with_a_slip_is_no_note(file):
    with pytest.raises(CBRError, match=r"line 6.*'big' is not a number"):
        read_cases(file(CLEAN + "Nice,big,,a\n"))


def test_a_late_accent_sets_the_encoding(file):
    with pytest.warns(CBRWarning, match="cp1252"):
        cases = read_cases(file(b"a,b\n" + b"abcdefgh,1\n" * 7000 + b"caf\xe9,2\n"))
    assert cases[7000]["a"] == "café"


def test_utf8_that_starts_as_ascii_is_streamed(file):
    cases = read_cases(file("a,b\nx,1\n", "cases.csv"))
    *_, last = iter_queries(file("a,b\n" + "abcdefgh,1\n" * 30_000 + "café,2\n"), cases)
    assert last.columns["a"][-1] == "café"


def test_names_match_despite_case_and_spaces(file):
    cases = read_cases(file(CLEAN), " Y", id="TOWN", kinds={"Rooms": "category"}, ignore="SIZE ")
    assert (cases.ids[0], cases.schema.names) == ("Orléans", ("rooms",))
    assert cases.kinds == {"size": "number", "rooms": "category", "y": "category"}


@pytest.mark.parametrize("body", [BODY, "u,y,n\nv,n,n\nu,y,?\nv,n,y\nu,y,n\n", "1,5;2,5\n3,5;4\n"])
def test_no_header(file, body):
    with pytest.warns(CBRWarning, match=r"no header.*header=False \(--no-header\)"):
        found = read_cases(file(body))
    assert len(found) == body.count("\n")
    assert found.schema.names[:2] == ("x0", "x1")
    assert read_cases(file(body), header=False).rows() == found.rows()


@pytest.mark.parametrize("content", [BODY, "a,b,c,d\n" + BODY])
def test_names_stand_for_the_header_or_replace_it(file, content):
    assert read_cases(file(content), "y", names=list(ROWS[0])).rows() == ROWS


def test_numbers_as_names(file):
    path = file("0,1,2\n5.5,6,7\n8,9.5,1\n")
    with pytest.raises(CBRError, match=r"line 1: cannot tell.*header=True \(--header\)"):
        read_cases(path)
    assert len(read_cases(path, header=True)) == len(read_cases(path, "2")) == 2
    assert len(read_cases(file("size,2023,2024\n1,5,6\n2,7,8\n"))) == 2


def test_orange_declares_its_categories(file):
    with pytest.warns(CBRWarning, match="types"):
        cases = read_cases(file("ward\tx\nd\tc\n1\t2\n3\t4\n", "a.tab"))
    assert cases.kinds == {"ward": "category", "x": "number"}


@pytest.mark.parametrize("top", ["a,a,b,b,y\nu,v,u,v,\n", "a,,b,,\nu,v,u,v,y\n"])
@pytest.mark.parametrize("outcome", ["y", None])
def test_a_header_of_two_rows(file, top, outcome):
    with pytest.warns(CBRWarning, match="line 1: read two rows"):
        cases = read_cases(file(top + "1,2,3,4,p\n5,6,7,8,q\n9,1,2,3,p\n"), outcome)
    assert (len(cases), cases[0]) == (3, {"a u": 1, "a v": 2, "b u": 3, "b v": 4, "y": "p"})


def test_dates_over_numbers_are_names(file):
    cases = read_cases(file("shop,2024-01-01,01/02/2024\na,1,2\nb,3,4\n"))
    assert cases[0] == {"shop": "a", "2024-01-01": 1, "01/02/2024": 2}


@pytest.mark.parametrize("items", [['"big nut', "rod", 'pipe 12"'], ['"big" nut', "rod", '"open']])
def test_stray_quotes_between_tabs_are_text(file, items):
    text = "item\tx\n" + "".join(f"{item}\t{i}\n" for i, item in enumerate([*items, "end"]))
    with pytest.warns(CBRWarning, match="line 2: .*stray quote"):
        assert read_cases(file(text, "a.tsv")).columns()["item"] == [*items, "end"]


def test_quotes_that_join_lines(file):
    assert read_cases(file('a\tb\n"x\ny"\t1\nz\t2\n'))[0] == {"a": "x\ny", "b": 1}
    with pytest.warns(CBRWarning, match="line 3: a quote joins 2 lines"):
        assert len(read_cases(file('a,b\nw,0\n"x,1\ny",2\nz,3\n'))) == 3


def test_a_short_row_is_reported(file):
    with pytest.warns(CBRWarning, match="line 3: only 2 of 3 cells"):
        assert read_cases(file("a,b,c\n1,2,3\n4,5\n6,7,8\n"))[1] == {"a": 4, "b": 5, "c": None}


def test_rows_that_resemble_notes_are_kept(file):
    text = "tag,n\n#1,1\nTotal,2\n#2,3\nlast,\n"
    assert read_cases(file(text)).columns()["tag"] == ["#1", "Total", "#2", "last"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        ("\n \n", {}, "empty"),
        (HEADER, {}, "no rows"),
        (CLEAN, {"outcome": "twon"}, r"Did you mean 'town'\?$"),
        (BODY, {"outcome": "y", "header": False}, "no header.*--names"),
        (CLEAN + "Nice,1,5,2,a\n", {}, "line 6: 5 cells"),
        (CLEAN.replace("Le Mans", '"Le Mans'), {}, "line 3: a quote is not closed"),
        (CLEAN.replace("Le", '"Le').replace("Pau", '"Pau"'), {}, "line 3: a quote"),
        ('a,b\n"x\ny",1\nz,2\nw,3\nv,inf\n', {}, "line 6, column 'b': .*infinite"),
        ("a,a,y\n1,2,u\n", {}, "2 columns are named 'a'"),
        (CLEAN.replace("4,b", "4,NA"), {"outcome": "y"}, "line 3, column 'y'.*missing.*--missing"),
        (CLEAN.replace("Pau", "Sète"), {"id": "town"}, "line 5.*also in line 4"),
        (CLEAN.replace("Pau", ""), {"id": "town"}, "line 5.*id is missing"),
        (CLEAN.encode("cp1252"), {"encoding": "utf-8"}, "line 2: .*not utf-8"),
        (CLEAN + "\0" * 20, {}, "line 6: a zero byte"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-20], {}, "cannot read"),
        (b"\xd0\xcf\x11\xe0\xa1", {}, "not a readable Excel"),
        (b"SQLite format 3\0", {}, "model"),
        ("<!DOCTYPE html>\n<html>", {}, "web page"),
        (CLEAN, {"names": ["a"]}, "1 names, for 4 columns"),
        (CLEAN, {"separator": ";;"}, "one character"),
        (CLEAN, {"encoding": "rot13"}, "Unknown encoding"),
        (CLEAN, {"format": "cvs"}, "Unknown format"),
        (CLEAN, {"dates": "dym"}, "Unknown dates"),
    ],
)
def test_refusals(file, content, options, message):
    with pytest.raises(CBRError, match=message):
        read_cases(file(content), **options)


def test_no_file(tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(CBRError, match="cannot read it"):
            read_cases(path)
    with pytest.raises(CBRError, match="from_table"):
        read_cases({"x": [1]})


def test_an_empty_base_needs_kinds(file):
    kinds = {"town": "category", "size": "number", "rooms": "number", "y": "category"}
    cases = read_cases(file(HEADER), "y", kinds=kinds)
    assert (len(cases), cases.kinds) == (0, kinds)


def test_limits(file, monkeypatch):
    long = "x" * limits.CELL_CHARACTERS
    assert read_cases(file(f"a,b\n{long},1\nz,2\n"))[0]["a"] == long
    with pytest.raises(LimitError, match="line 2"):
        read_cases(file(f"a,b\n{long}x,1\n"))
    with pytest.raises(LimitError, match="20,001 columns"):
        read_cases(file("a," * limits.COLUMNS + "b\n"))
    monkeypatch.setattr(limits, "LINE_CHARACTERS", 50)
    with pytest.raises(LimitError, match="line 2"):
        read_cases(file("a,b\n" + "1," * 30))
