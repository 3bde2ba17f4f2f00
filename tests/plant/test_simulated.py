import pytest

from eneros_llm import EnerosError, Workflow

from grids import operations, ring, stock, substation


def trip(site, fault, **scenario):
    """Fault an element and look, without isolating anything."""
    run = site.run(Workflow().step("look", "locate_fault"), {"fault": fault, **scenario})
    (located,) = run.reports["look"]["faults"]
    return operations(run), located["zone"], located["doubts"]


@pytest.mark.parametrize(
    ("grid", "fault", "opened"),
    [
        (ring, "line:2", ["open switch:0"]),
        (ring, "bus:5", ["open switch:6"]),
        (ring, "line:6", ["open switch:6"]),
        (ring, "bus:0", ["switch out trafo:0"]),
        (ring, "trafo:0", ["switch out trafo:0"]),
        (ring, "bus:7", ["switch out ext_grid:0"]),
        (substation, "trafo:0", ["open switch:0", "open switch:1"]),
        (substation, "bus:1", ["open switch:4", "open switch:1"]),
        (lambda: stock("case33bw"), "line:5", ["switch out line:5"]),
        (lambda: stock("case33bw"), "bus:5", ["switch out line:4"]),
        (lambda: stock("case9"), "bus:4", ["switch out line:1", "switch out line:2"]),
    ],
)
def test_the_nearest_breakers_that_feed_a_fault_trip_and_it_is_found(
    open_site, grid, fault, opened
):
    site = open_site(grid())
    tripped, zone, doubts = trip(site, fault)
    assert sorted(tripped) == sorted(opened)
    assert (zone, doubts) == ([fault], [])
    assert not site.snapshot().is_live(fault)


def test_a_stuck_breaker_is_backed_up_by_the_next(open_site):
    tripped, zone, _ = trip(open_site(ring()), "line:1", stuck=["switch:0"])
    assert (tripped, zone) == (["switch out trafo:0"], ["line:1"])


def test_switches_of_no_type_are_breakers_at_the_busbar(open_site):
    net = ring()
    net.switch["type"] = None
    assert trip(open_site(net), "line:2")[0] == ["open switch:0"]


@pytest.mark.parametrize(
    ("scenario", "zone", "doubts"),
    [
        ({"missing_indicators": ["switch:2"]}, ["bus:1", "line:1"], ["indicators are missing"]),
        ({"missing_indicators": ["switch:3"]}, ["bus:2", "line:1"], ["indicators are missing"]),
        ({"missing_indicators": ["switch:1"]}, ["line:1"], []),
        (
            {"wrong_indicators": ["switch:1"]},
            ["bus:1", "line:0", "line:1"],
            ["indicators conflict"],
        ),
        (
            {"wrong_indicators": ["switch:4"]},
            ["bus:2", "line:1", "line:2"],
            ["indicators conflict"],
        ),
        ({"wrong_indicators": ["switch:8"]}, ["line:1"], []),
    ],
)
def test_missing_or_conflicting_indicators_widen_the_zone(open_site, scenario, zone, doubts):
    assert trip(open_site(ring()), "line:1", **scenario)[1:] == (zone, doubts)


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        ({"fault": "line:99"}, "no line:99. The nearest ids are 2, 3, 4, 5, 6"),
        ({"fault": "cable:1"}, "No kind of element is called 'cable'"),
        ({"fault": "load:1"}, "cannot be faulted"),
        ({"fault": 161}, "does not name an element"),
        ({"fault": "line:1", "stuck": ["line:2"]}, "not a switching device"),
        ({"faults": "line:1"}, "Did you mean 'fault'"),
    ],
)
def test_a_bad_scenario_changes_nothing(open_site, scenario, message):
    site = open_site(ring())
    with pytest.raises(EnerosError, match=message):
        site.run("fdir", scenario)
    assert [entry.kind for entry in site.audit()] == ["opened"]
