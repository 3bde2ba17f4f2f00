"""Studies as tables, layers and previews, and plots with their dates."""

import csv
import re

import pandapower as pp
import pytest
from pandapower.toolbox import drop_lines
from playwright.sync_api import expect

from grids import ring, ring_with_plant
from scripted import says

FORMULA = '=HYPERLINK("x")'


def saved(console, button):
    """Playwright does not see Firefox's downloads, so there the file is read on its way."""
    page = console.page
    if page.context.browser.browser_type.name == "firefox":
        page.evaluate("() => { URL.createObjectURL = (blob) => ((window.file = blob), '#') }")
        button.click()
        text = page.evaluate("window.file.text()")
    else:
        with page.expect_download() as download:
            button.click()
        text = download.value.path().read_text("utf-8-sig")
    return list(csv.DictReader(text.splitlines()))


def test_an_answers_rows_are_a_table_that_sorts_saves_and_lights_up(visit, serve, open_site):
    net = ring()
    net.line.loc[1, "name"] = FORMULA
    loaded = [{"field": "loading_percent", "op": ">", "value": 15}]
    model = says(("query_grid", {"table": "line", "where": loaded}), "These are loaded most.")
    console = visit(serve(open_site(net, model=model)).link)
    expect(console["inspector"]).to_contain_text("Highest loading")
    assert console.pixels("lit") == 0
    console.ask("which lines are above 15 %?")
    elements = console["results"].locator(".records td:first-child")
    expect(elements).to_have_text(["line:0", "line:3", "line:1", "line:4"])
    assert console.pixels("lit") > 1000

    for _ in range(2):
        console.button("Loading, %").click()
    expect(console["results"].locator("[aria-sort=ascending]")).to_contain_text("Loading")
    rows = saved(console, console.button("Save as CSV"))
    assert [row["element"] for row in rows] == elements.all_inner_texts()
    loadings = [float(row["loading_percent"]) for row in rows]
    assert loadings == sorted(loadings) != loadings[::-1]
    assert f"'{FORMULA}" in [row["name"] for row in rows]


def test_a_scenario_is_drawn_as_a_preview_and_changes_nothing(visit, serve, open_site):
    model = says(("simulate", {"outages": ["line:1"]}), "Some load would be lost.")
    console = visit(serve(site := open_site(ring(), model=model)).link)
    expect(console["figures"]).to_contain_text("0.000 MW")
    console.ask("what if line 1 were lost?")
    expect(console["stepper"]).to_contain_text("Preview, not live")
    expect(console["figures"]).to_contain_text("2.000 MW")
    assert console.pixels("dead") > 100
    console.button("Back to live").click()
    expect(console["figures"]).to_contain_text("0.000 MW")
    console["turns"].get_by_text("Draw the scenario").click()
    expect(console["figures"]).to_contain_text("2.000 MW")
    assert site.snapshot().revision == 0


@pytest.mark.parametrize(
    ("layer", "element", "call", "figure"),
    [
        ("load", "bus:3", "hosting_capacity", lambda found: found.rows[3].p_mw),
        ("saidi", "load:2", "reliability", lambda found: found.loads[0].saidi_hours),
    ],
)
def test_a_layer_shades_the_grid_with_its_tools_figures(
    visit, serve, open_site, layer, element, call, figure
):
    net = ring()
    drop_lines(net, [6])
    console = visit(serve(site := open_site(net)).link)
    console["layer"].select_option(layer)
    expect(console["shades"]).to_be_visible()
    assert console.pixels("shade-5") > 20 < console.pixels("shade-1")
    console.find(element)
    expect(console["inspector"]).to_contain_text(f": {figure(site.call(call)):.3g} ")

    site.tag("switch:1", "painting")
    expect(console["shades"]).to_contain_text("Out of date")
    console.button("Work it out again").click()
    expect(console["shades"]).to_be_visible()
    expect(console["shades"]).not_to_contain_text("Out of date")


def test_a_planned_outage_is_worked_from_its_schedule(visit, serve, open_site):
    console = visit(serve(site := open_site(ring())).link)
    console.find("line 1")
    console["inspector"].get_by_label("Crew").fill("north")
    console["inspector"].get_by_label("Reason").fill("new joint")
    console.button("Plan an outage").click()
    rows = saved(console, console.button("Save as CSV"))
    plan = site.call("plan_outage", element="line:1", crew="north")
    assert [row["Action"][:20] for row in rows] == [s.action[:20] for s in plan.schedule.steps]
    console["results"].get_by_text("Step through").click()
    expect(console.button("Next step")).to_be_focused()
    console.page.keyboard.press("End")
    expect(console["stepper"]).to_contain_text("Open switch:")
    console.button("Back to live").click()

    console.button("Propose to take it out").click()
    expect(console["inspector"]).to_contain_text("Tagged by owner for north")
    console.button("Propose the earths").click()
    expect(console["inspector"]).to_contain_text("Earthed by owner for north")
    console.page.reload()
    console.find("line 1")
    console.button("Plan an outage").click()
    site.unearth("line:1")
    site.untag(*(tag.element for tag in site.tags()))
    console.button("Propose to put it back").click()
    expect(console["outcome"]).to_contain_text("Open switch:13")
    grid = site.snapshot()
    assert grid.topology.open == grid.network.normal.open
    verdicts = [entry.detail for entry in site.audit() if entry.kind == "verdict"]
    assert [each["asked"]["reason"] for each in verdicts] == ["new joint"] * 3


def test_the_dispatch_that_is_plotted_is_the_one_that_is_proposed(visit, serve, open_site):
    net = ring_with_plant()
    net.sgen["controllable"] = True
    pp.create_poly_costs(net, [0, 0], ["ext_grid", "sgen"], [50, 10])
    console = visit(serve(site := open_site(net)).link)
    plot = console.tab("dispatch").get_by_role("img", name="Nearest safe output")
    expect(plot).to_contain_text("sgen:0")
    plotted = plot.locator("g", has_text="sgen:0").text_content()
    console.button("Propose this dispatch").click()
    expect(console["outcome"]).to_contain_text("Completed")
    assert plotted.endswith(f"→ {site.snapshot().value('sgen:0', 'p_mw'):.2f}")


def test_a_missing_solar_file_leaves_the_demand_plot_with_its_date_and_zone(
    visit, serve, open_site
):
    site = open_site(ring(), '[data]\nsolar = "missing.csv"')
    console = visit(serve(site).link, timezone_id="Asia/Shanghai")
    plots = console.tab("forecast")
    name = re.compile(r"Demand, MW · \d{4}-\d\d-\d\d · UTC\+08:00")
    expect(plots.get_by_role("img", name=name)).to_be_visible()
    expect(plots.get_by_role("figure").last).to_contain_text("missing.csv")


def test_a_time_of_the_grids_own_data_keeps_its_clock(visit, serve, open_site):
    console = visit(serve(open_site(ring())).link, timezone_id="Asia/Shanghai")
    shown = console.page.evaluate(
        "async (times) => times.map((await import('./console/js/wording.js')).dated)",
        ["2016-06-01T23:00:00+02:00", "2016-06-01T23:00:00Z"],
    )
    assert shown == [
        {"date": "2016-06-01", "minute": "23:00", "zone": "UTC+02:00"},
        {"date": "2016-06-02", "minute": "07:00", "zone": "UTC+08:00"},
    ]
