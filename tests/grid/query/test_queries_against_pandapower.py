"""Random queries on changed grids, against pandas on the results of plain `runpp`."""

import operator
from functools import cache

import numpy as np
import pandapower as pp
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eneros_llm.domain import Change, Ref
from eneros_llm.grid import Network, Snapshot
from eneros_llm.grid.query import Query, run_query

from grids import stock

STATES = {
    "radial": ("mv_oberrhein", [("sgen", 3, "scaling", 1), ("trafo", 114, "tap_pos", -4)]),
    "cut off": ("mv_oberrhein", [("switch", 265, "closed", False)]),
    "looped": ("mv_oberrhein", [("switch", 107, "closed", True)]),
    "meshed": ("case39", [("line", 26, "in_service", False), ("load", 2, "p_mw", 300)]),
}
TESTS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@cache
def solved(state):
    name, cells = STATES[state]
    grid = Snapshot.of(Network(stock(name)))
    net = stock(name)
    for table, index, field, value in cells:
        net[table].loc[index, field] = value
        grid = grid.apply([Change.of(Ref(table, index), field, value)])
    pp.runpp(net, numba=False)
    bus, line, trafo, load = net.res_bus, net.res_line, net.res_trafo, net.res_load
    columns = {
        "bus": {"vm_pu": bus.vm_pu, "vm_kv": bus.vm_pu * net.bus.vn_kv, "va_degree": bus.va_degree},
        "line": {
            "loading_percent": line.loading_percent.where(net.line.in_service),
            "p_mw": line.p_from_mw.abs(),
            "i_ka": line.i_ka.fillna(0),
            "losses_mw": line.pl_mw,
            "rating_ka": net.line.max_i_ka,
        },
        "trafo": {
            "s_mva": np.hypot(trafo.p_hv_mw, trafo.q_hv_mvar),
            "headroom_mva": net.trafo.sn_mva * (1 - trafo.loading_percent / 100),
        },
        "load": {
            "p_mw": load.p_mw,
            "unserved_mw": net.load.p_mw * net.load.scaling - load.p_mw,
            "vm_pu": net.load.bus.map(bus.vm_pu),
        },
        "ext_grid": {"p_mw": net.res_ext_grid.p_mw, "q_mvar": net.res_ext_grid.q_mvar},
    }
    return grid, {table: pd.DataFrame(own) for table, own in columns.items()}


@st.composite
def cases(draw):
    """A grid, a table's name, a condition, the rows that meet it, and one more field."""
    grid, frames = solved(draw(st.sampled_from(sorted(STATES))))
    frame = frames[table := draw(st.sampled_from(sorted(frames)))]
    tested, other = (draw(st.sampled_from(sorted(frame))) for _ in range(2))
    levels = np.unique(frame[tested].dropna().round(3))
    value = draw(st.sampled_from(levels.tolist())) + draw(st.sampled_from([-5.03e-4, 5.03e-4]))
    op = draw(st.sampled_from(sorted(TESTS)))
    where = [{"field": tested, "op": op, "value": value}]
    return grid, {"table": table, "where": where}, frame[TESTS[op](frame[tested], value)], other


@settings(max_examples=150)
@given(cases(), st.booleans(), st.integers(0, 20), st.integers(0, 3))
def test_a_page_is_that_of_pandas(case, descending, limit, offset):
    grid, asked, frame, by = case
    query = Query(**asked, order_by=by, descending=descending, limit=limit, offset=offset)
    answer, ranked = (
        run_query(grid, query),
        frame[by].dropna().sort_values(ascending=not descending),
    )
    values = [row[by] for row in answer.rows]
    assert answer.count == len(ranked)
    assert values == pytest.approx(ranked.iloc[offset : offset + limit].tolist(), abs=1e-4)
    assert values == pytest.approx([ranked[r["element"].index] for r in answer.rows], abs=1e-4)


@settings(max_examples=150)
@given(cases(), st.sampled_from(["sum", "mean", "min", "max", "count"]))
def test_an_aggregate_is_that_of_pandas_and_the_groups_add_up(case, how):
    grid, asked, frame, field = case
    (row,) = run_query(grid, Query(**asked, aggregate=[f"{how}:{field}"])).rows
    assert row["count"] == len(frame)
    if frame[field].notna().any():
        assert row[f"{how}_{field}"] == pytest.approx(frame[field].agg(how), abs=1e-3)
    groups = run_query(grid, Query(**asked, group_by="feeder", aggregate=[f"sum:{field}"])).rows
    total = sum(group[f"sum_{field}"] or 0 for group in groups)
    assert total == pytest.approx(frame[field].sum(), abs=1e-3)


@pytest.mark.parametrize("state", STATES)
def test_what_flows_into_a_feeder_is_its_load_and_losses_less_its_generation(state):
    fields = ("p_mw", "load_mw", "losses_mw", "generation_mw")
    for row in run_query(solved(state)[0], Query(table="feeder", fields=fields)).rows:
        taken = row["load_mw"] + row["losses_mw"] - row["generation_mw"]
        assert row["p_mw"] == pytest.approx(taken, abs=1e-4)
