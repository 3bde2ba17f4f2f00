"""Where things are drawn, and the HTML report."""

import json
import math
import re
from itertools import combinations

import lxml.html
import pandapower as pp
import pytest
from field import fault_passed

from eneros_llm.diagram.drawing import drawing_of
from eneros_llm.diagram.report import report_page
from eneros_llm.grid import Network

from clients.terminal import eneros
from grids import opening, ring, substation, zoo

MARKUP = "<img src=x onerror=alert(1)>"


def placed(net, points):
    net.bus["geo"] = [p and json.dumps({"type": "Point", "coordinates": p}) for p in points]
    return net


def unplaced(net):
    return placed(net, [None] * len(net.bus))


def test_the_files_coordinates_are_kept_and_its_gaps_are_mended():
    points = [[1000, 1000], [1010, 1000], None, [1030, 1000], [1010, 990], [1010, 990], [1030, 990]]
    drawing = drawing_of(Network(placed(ring(), [*points, [990, 1000]])))
    at = [complex(*bus.at) for bus in drawing.buses]
    assert drawing.from_coordinates
    assert (at[6] - at[0]) / (at[1] - at[0]) == pytest.approx(3 - 1j, abs=1e-3)
    assert at[2] == pytest.approx((at[1] + at[3]) / 2, abs=1e-3)
    assert abs(at[4] - at[5]) > 0.1


@pytest.mark.parametrize("grid", [substation, zoo])
def test_a_grid_without_coordinates_is_drawn_whole_and_no_bus_hides_another(grid):
    net = unplaced(grid())
    drawing = drawing_of(Network(net))
    drawn = {e.id for e in (*drawing.buses, *drawing.branches, *drawing.switches, *drawing.units)}
    tables = ("bus", "line", "trafo", "trafo3w", "switch", "load", "gen", "sgen", "ext_grid")
    assert not drawing.from_coordinates
    assert drawn >= {(table, index) for table in tables for index in net[table].index}
    assert min(math.dist(a.at, b.at) for a, b in combinations(drawing.buses, 2)) > 0.2


def test_a_report_is_one_file_with_the_incident_in_which_names_stay_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    net = ring()
    net.line.loc[1, "name"] = MARKUP
    pp.to_json(net, "ring.json")
    run = eneros("run fdir --grid ring.json --fault line:1 --report out.html --json")
    page = lxml.html.parse("out.html").getroot()
    assert page.findtext(".//h1") == "Incident report"
    assert run["id"] in page.text_content()
    assert f"Fault on line:1 ({MARKUP})" in page.text_content()
    assert not page.xpath("//img | //script | //link | //*[@src]")
    assert all(link.startswith("#") for link in page.xpath("//@href"))
    headline = {dt.text: dt.getnext().text for dt in page.iter("dt")}
    assert (headline["Lost"], headline["Restored"]) == ("3.000 MW", "3.000 MW")
    dead = [len(figure.xpath(".//use[@href='#dead_bus']")) for figure in page.iter("figure")]
    assert dead == [0, 3, 0]


def report_of(site, run):
    return lxml.html.fromstring(report_page(site, run))


def headline_of(page):
    return {dt.text: dt.getnext().text for dt in page.iter("dt")}


def rows_under(page, heading):
    rows = page.xpath(f"//h2[.='{heading}']/following-sibling::table[1]/tr")
    return [[cell.text_content() for cell in row] for row in rows]


@pytest.mark.parametrize("is_the_runs", [True, False])
def test_a_report_has_the_fault_and_numbers_only_operations(open_site, is_the_runs):
    site = open_site(ring())
    if not is_the_runs:
        site.fault("line:1")
    page = report_of(site, site.run("fdir", {"fault": "line:1"} if is_the_runs else {}))
    assert (headline_of(page)["Lost"], headline_of(page)["Restored"]) == ("3.000 MW", "3.000 MW")
    assert [(row[0], row[3]) for row in rows_under(page, "Switching order")] == [
        ("", "Before"),
        ("", "Fault on line:1\nopen switch:0"),
        ("1", "open switch:2"),
        ("2", "open switch:3"),
        ("3", "close switch:0"),
        ("4", "close switch:13"),
    ]
    assert {"line:1", "switch:0 (3)", "switch:2 (1)"} <= {text.text for text in page.iter("text")}
    outstanding = dict(rows_under(page, "Outstanding"))
    assert outstanding["Open, normally closed"] == "switch:2; switch:3"
    assert outstanding["Closed, normally open"] == "switch:13"


def test_a_report_counts_the_faults_that_its_run_was_started_for(open_site):
    site = open_site(ring())
    site.fault("line:2")
    site.run("fdir")
    assert "Lost" not in headline_of(report_of(site, site.run("fdir")))
    site.repair("line:2")
    site.run("recover")
    site.fault("line:1")
    site.fault("line:5")
    run = site.run("fdir")
    site.repair("line:1", "line:5")
    headline = headline_of(report_of(site, run))
    assert (headline["Lost"], headline["Restored"]) == ("6.000 MW", "3.000 MW")


def test_a_report_has_a_trip_that_telemetry_told_of(open_site):
    site = open_site(ring())
    indicators = [*fault_passed(0, 1, 2), *fault_passed(3, 4, 5, value=False)]
    (run,) = site.observe([opening(0), *indicators]).runs
    assert headline_of(report_of(site, run))["Lost"] == "3.000 MW"


def test_a_declined_run_can_be_reported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pp.to_json(ring(), "ring.json")
    (tmp_path / "eneros.toml").write_text(
        '[site]\ngrid = "ring.json"\n[safety]\napproval = "always"'
    )
    permit = eneros("run fdir --fault line:1 --json", 4)["pending"]["id"]
    assert "Cannot write" in eneros(f"decline {permit} --report missing/out.html", 2)
    eneros(f"decline {permit} --report out.html", 4)  # the work order asks for a tag
    page = lxml.html.parse("out.html").getroot()
    assert (headline_of(page)["Lost"], headline_of(page)["Restored"]) == ("3.000 MW", "0.000 MW")
    assert "declined by" in page.text_content()


@pytest.mark.parametrize("name", ["missing/out.html", "ring.json"])
def test_a_report_that_cannot_be_written_is_refused_before_the_run(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    said = eneros(f"run fdir --grid case9 --state kept --fault line:1 --report {name}", 2)
    assert f"Cannot write {name}" in said
    assert not [*tmp_path.iterdir()]


def test_a_report_in_chinese_has_no_english_sentence_and_names_stay_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    net = ring()
    net.line.loc[1, "name"] = MARKUP
    pp.to_json(net, "ring.json")
    eneros("run fdir --grid ring.json --fault line:1 --report out.html --language zh")
    page = lxml.html.parse("out.html").getroot()
    assert (page.get("lang"), page.findtext(".//h1")) == ("zh-Hans", "事故报告")
    assert not page.xpath("//img")
    text = "\n".join(page.body.itertext())
    assert f"线路1 ({MARKUP})故障" in text
    assert "合上开关13" in text
    assert not re.findall(r"\b[a-z]{2,} [a-z]{2,}\b", text.replace(MARKUP, "").replace(" pu", ""))
