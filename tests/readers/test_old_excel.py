import datetime as dt

import pytest
import xlwt

from cbr import CBRError, CBRWarning, read_cases


def test_values_and_layout(tmp_path):
    book = xlwt.Workbook()
    book.add_sheet("cover").write(0, 0, "Sales")
    sheet = book.add_sheet("data")
    padded, dated = (xlwt.easyxf(num_format_str=x) for x in ("00000", "DD.MM.YYYY"))
    for j, name in enumerate(["area", "zip", "sold", "new", "price", "rooms"]):
        sheet.write(2, j, name)
    sheet.write_merge(3, 4, 0, 0, "Sète")
    for i, (zip_code, day, price) in enumerate([(1067, 31, 2.5), (75001, 1, None)], 3):
        sheet.write(i, 1, zip_code, padded)
        sheet.write(i, 2, dt.date(2024, 1, day), dated)
        sheet.write(i, 3, day > 1)
        sheet.write(i, 4, price) if price else sheet.row(i).set_cell_error(4, "#N/A!")
        sheet.write(i, 5, i)
    book.save(tmp_path / "old.xls")
    with pytest.warns(CBRWarning, match="read the sheet 'data'"):
        cases = read_cases(tmp_path / "old.xls", "area")
    assert [list(row.values()) for row in cases.rows()] == [
        ["Sète", "01067", dt.datetime(2024, 1, 31), True, 2.5, 3],
        ["Sète", "75001", dt.datetime(2024, 1, 1), False, None, 4],
    ]


def test_a_locked_workbook(tmp_path):
    (tmp_path / "t.xlsx").write_bytes(b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"))
    with pytest.raises(CBRError, match="without a password"):
        read_cases(tmp_path / "t.xlsx")
