import pytest

from eneros_llm.language import parse_text

from grids import ring


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        ("Open SW14!", "open switch:14!"),
        ("swich #3 and lnie no. 4", "switch:3 and line:4"),
        ("lines 3, 4 and 5", "line:3, line:4, line:5"),
        ("set gen 1 to 1,200 kW", "set gen:1 to 1.2 MW"),
        ("gen 1 and 20 MW", "gen:1 and 20 MW"),
        ("raise load 10%", "raise load 10 %"),
        ("tap of T0 to minus two", "tap of trafo:0 to -2"),
        ("static generator 2", "sgen:2"),
        ("断开十四号开关", "断开 switch:14"),
        ("把＃２主变调到负二档", "把 trafo:2 调到-2 steps"),
        ("查一下线路3和4", "查一下 line:3, line:4"),
        ("负荷增长百分之十", "负荷增长10 %"),
    ],
)
def test_ids_and_figures_are_read_as_people_write_them(text, canonical):
    assert parse_text(text).canonical == canonical


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        ("gens 0 to 2", "gen:0, gen:1, gen:2"),
        ("gen 0 to 2", "gen:0 to 2"),
        ("2号机调到40，3号机调到25", "gen:2 调到40, gen:3 调到25"),
        ("1、2号机", "gen:1, gen:2"),
        ("disconnect 5 megs", "disconnect 5 MW"),
    ],
)
def test_a_list_of_ids_is_told_from_figures(text, canonical):
    assert parse_text(text).canonical == canonical


def test_names_that_look_like_ids(open_site):
    net = ring()
    net.switch.loc[2, "name"], net.line.loc[0, "name"] = "S3", "HV Line1"
    network = open_site(net).snapshot().network
    assert parse_text("close s3", network).canonical == "close switch:2"
    assert parse_text("bus 4 pu", network).canonical == "bus:4 pu"
    assert [m.ambiguous for m in parse_text("HV Line5 loading", network).mentions] == [True]


def test_a_number_is_an_id_unless_it_is_part_of_a_longer_name(open_site):
    net = ring()
    net.bus.name = ["Bus 3", "Mill Road", "三里屯", "North", "North", "LV Bus 2", None, None]
    network = open_site(net).snapshot().network

    def named(text):
        return [str(ref) for ref in parse_text(text, network).elements]

    assert named("bus 3") == ["bus:3"]
    assert named("lv bus 2") == ["bus:5"]
    assert named("volts at MILL ROAD?") == ["bus:1"]
    assert named("三里屯的电压") == ["bus:2"]
    assert named("the line between bus 2 and bus 1") == named("line 1-2") == ["line:1"]
    assert parse_text("north", network).mentions[0].ambiguous
