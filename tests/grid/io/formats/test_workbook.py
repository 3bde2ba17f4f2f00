import pytest

from eneros_llm import EnerosError
from eneros_llm.grid import Network, load_grid

from grids import ring
from inputs.samples import remarks_on, ring_workbook, written

TIE = 13


@pytest.fixture
def read(tmp_path):
    return lambda edit: Network(load_grid(written(tmp_path / "grid.xlsx", ring_workbook(edit))))


def cell(book, table, column, index=-1):
    """Row -1 is the header."""
    sheet = book[table]
    return sheet.cell(index + 2, [c.value for c in sheet[1]].index(column) + 1)


def setting(table, column, index, value):
    return lambda book: setattr(cell(book, table, column, index), "value", value)


def test_each_way_of_saying_open_leaves_a_switch_open(read):
    words = ["no", "FALSE ", "0", "Open", "否", "=FALSE()", 0, "yes", " True", "closed", "合", 1]

    def edit(book):
        for index, word in enumerate(words):
            cell(book, "switch", "closed", index).value = word

    assert read(edit).filed.switch.closed[:12].tolist() == [False] * 7 + [True] * 5


def test_a_workbook_that_people_have_worked_in_reads_the_same(read):
    def edit(book):
        cell(book, "line", "r_ohm_per_km", 0).value = "0,1"
        cell(book, "load", "bus", 0).value = " 1 "
        cell(book, "load", "p_mw").value = "P (MW)"
        book["load"].append(["Total", None, None, 6])
        book["load"].insert_rows(3)
        book["line"].insert_rows(1, 2)
        book["line"]["A1"] = "Cables, as of March"
        book["switch"].title = "Switch "
        book.create_sheet("Notes").append(["Ask the depot"])
        places = book.create_sheet("bus_geodata")
        places.append([None, "x", "y"])
        places.append([0, 7.5, 48.0])

    network = read(edit)
    assert network.fingerprint == Network(ring()).fingerprint
    assert "[7.5, 48.0]" in network.filed.bus.geo[0]
    assert "sheet 'Notes' is not one of pandapower's tables" in remarks_on(network.filed)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (setting("switch", "closed", TIE, None), "switch:13 has no closed"),
        (setting("switch", "closed", TIE, "maybe"), "switch:13 has closed = maybe"),
        (setting("load", "p_mw", 2, "1,500"), "row 4 of the sheet load, p_mw .* ambiguous"),
        (setting("load", "p_mw", 2, "=B1*2"), "row 4 of the sheet load, p_mw holds '=B1"),
        (setting("load", "p_mw", -1, "p_kw"), "column 'p_kw' and none called p_mw"),
        (setting("load", "bus", 2, 1.5), "whole number"),
        (setting("parameters", "format_version", 0, "new"), "its version is .*new"),
        (lambda book: setattr(book["load"], "title", "loads"), "Call it load"),
    ],
)
def test_what_could_be_misread_is_refused(read, edit, message):
    with pytest.raises(EnerosError, match=message):
        read(edit)


def test_a_cell_that_describes_an_object_stays_text(read):
    described = '{"_module": "this", "_class": "s", "_object": "{}"}'
    assert read(setting("bus", "name", 0, described)).filed.bus.name[0] == described


@pytest.mark.parametrize(
    ("limit", "message"),
    [("files.MAX_UNPACKED_BYTES", "unpacks to more"), ("formats.sheets.MAX_CELLS", "100 cells")],
)
def test_a_workbook_has_limits(read, monkeypatch, limit, message):
    monkeypatch.setattr(f"eneros_llm.grid.io.{limit}", 100)
    with pytest.raises(EnerosError, match=message):
        read(lambda book: None)
