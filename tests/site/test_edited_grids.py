import pandapower as pp
import pandas as pd
import pytest

from eneros_llm import EnerosError, Site
from eneros_llm.grid import first_edit, load_grid, to_text

from grids import change, ring_with_plant
from inputs.samples import written


def priced():
    net = ring_with_plant()
    pp.create_poly_cost(net, 0, "ext_grid", 40)
    pp.create_pwl_cost(net, 0, "sgen", [[0, 40, 5]])
    net["profiles"] = {"load": pd.DataFrame({"home_pload": [0.5, 0.7]})}
    return net


def test_an_edited_cost_is_refused_by_name_and_a_new_drawing_is_taken(tmp_path, open_site):
    net, path, state = priced(), tmp_path / "grid.json", tmp_path / "state"
    open_site(written(path, pp.to_json(net)), state=state).act([change("sgen:0", "p_mw", 1)])
    net.bus.loc[0, "geo"] = '{"coordinates": [1, 2], "type": "Point"}'
    again = open_site(written(path, pp.to_json(net)), state=state).export()
    assert (again.sgen.p_mw[0], again.bus.geo[0]) == (1, net.bus.geo[0])
    net.poly_cost["cp1_eur_per_mw"] = 55.0
    with pytest.raises(EnerosError, match="poly_cost:0 cp1_eur_per_mw is 55, and was 40"):
        Site.open(grid=written(path, pp.to_json(net)), state=state)


@pytest.mark.parametrize(
    ("edit", "told"),
    [
        (lambda net: net.update(f_hz=60), "f_hz is 60, and was 50"),
        (lambda net: net.update(load=net.load.assign(name="Mill")), "name is Mill, and was blank"),
        (lambda net: net.update(poly_cost=net.poly_cost[:0]), "poly_cost:0 is gone"),
        (lambda net: net.pwl_cost.points[0].append([40, 50, 9]), "pwl_cost:0 points"),
        (lambda net: net.profiles["load"].update({"home_pload": [0.6]}), "load profile:0"),
        (
            lambda net: net.update(trafo_characteristic_table=pd.DataFrame({"step": [1]})),
            "trafo_characteristic_table:0 is new",
        ),
    ],
)
def test_every_edit_that_could_change_a_result_is_found(edit, told):
    net = priced()
    stored = to_text(net)
    edit(net)
    assert told in first_edit(stored, to_text(net))


def test_a_readers_correction_of_what_was_stored_is_no_edit(tmp_path):
    net = priced()
    net.version = net.format_version = "2.14.0"
    net.trafo = net.trafo.drop(columns="tap_changer_type").assign(tap_step_degree=90.0)
    path = written(tmp_path / "old.json", pp.to_json(net))
    stored, read = pp.from_json(str(path)), load_grid(path)
    assert stored.trafo.tap_changer_type[0] != read.trafo.tap_changer_type[0]
    assert first_edit(to_text(stored), to_text(read)) is None
