import sys

import pandas as pd
import pytest

from eneros_llm import EnerosError
from eneros_llm.domain import Ref
from eneros_llm.grid import Profiles, load_grid


def test_a_code_gives_its_grid_and_a_year_of_evenly_timed_profiles():
    net = load_grid("1-lv-rural1--0-sw")
    profiles = Profiles(net)
    assert len(profiles.times) == 366 * 96
    assert set(profiles.times.diff().dropna()) == {pd.Timedelta("15min")}
    factor = net.profiles["load"][f"{net.load.profile[0]}_pload"][50]
    assert profiles.at(50)[Ref("load", 0), "p_mw"] == pytest.approx(net.load.p_mw[0] * factor)
    assert net.trafo.tap_changer_type.tolist() == ["Ratio"]


def test_without_the_package_the_error_names_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "simbench", None)
    with pytest.raises(EnerosError, match="pip install simbench"):
        load_grid("1-MV-rural--0-sw")
