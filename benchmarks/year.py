"""Times a year of 15-minute power flows beside power-grid-model's batch calculation.

python benchmarks/year.py [rural] [semiurb] [urban] [comm]

Both take every core. Ours is the whole first call of the tool, with the reading of the profiles and
the limit checks. The peer's time is that of its calculation alone, by its faster exact method.
"""

import importlib.util
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandapower as pp
from measuring import Row, report, shown, timed_with_cpu

from eneros_llm import Site

ROUNDS = 2
METHODS = ("iterative_current", "newton_raphson")
OUTPUTS = {"node": ["u_pu"], "line": ["loading"], "transformer": ["loading"]}
SAME_PU = 1e-5
"""The peer's source has an impedance, and its transformers are modelled a little otherwise."""

Components = dict[str, dict[str, Any]]


def components(net: pp.pandapowerNet) -> Components:
    """Returns the columns of a SimBench MV grid, as power-grid-model names them."""
    line, trafo, switch, node = net.line, net.trafo, net.switch, net.bus.index.get_indexer
    opened, couplers = switch[~switch.closed], switch[switch.et == "b"]
    gaps = set(zip(opened.et, opened.element, opened.bus, strict=True))

    def ends(kind: str, table: Any, *columns: str) -> dict[str, Any]:
        found = {}
        for side, column in zip(("from", "to"), columns, strict=True):
            found[f"{side}_node"] = node(table[column])
            found[f"{side}_status"] = [(kind, *end) not in gaps for end in table[column].items()]
        return found

    def units(*tables: Any) -> dict[str, Any]:
        buses = node(np.concatenate([table.bus for table in tables]))
        return {"node": buses, "status": 1, "type": 0, "p_specified": 0, "q_specified": 0}

    return {
        "node": {"u_rated": net.bus.vn_kv * 1e3},
        "line": {
            **ends("l", line, "from_bus", "to_bus"),
            "r1": line.r_ohm_per_km * line.length_km / line.parallel,
            "x1": line.x_ohm_per_km * line.length_km / line.parallel,
            "c1": line.c_nf_per_km * line.length_km * line.parallel * 1e-9,
            "tan1": 0,
            "i_n": line.max_i_ka * line.parallel * 1e3,
        },
        "link": {
            "from_node": node(couplers.bus),
            "to_node": node(couplers.element),
            **dict.fromkeys(("from_status", "to_status"), couplers.closed),
        },
        "transformer": {
            **ends("t", trafo, "hv_bus", "lv_bus"),
            "u1": trafo.vn_hv_kv * 1e3,
            "u2": trafo.vn_lv_kv * 1e3,
            "sn": trafo.sn_mva * 1e6,
            "uk": trafo.vk_percent / 100,
            "pk": trafo.vkr_percent * trafo.sn_mva * 1e4,
            "i0": np.maximum(trafo.i0_percent / 100, trafo.pfe_kw / trafo.sn_mva / 1e3),
            "p0": trafo.pfe_kw * 1e3,
            **{"winding_from": 1, "winding_to": 2, "clock": trafo.shift_degree / 30},
            **dict.fromkeys(("tap_side", "tap_pos", "tap_min", "tap_max", "tap_size"), 0),
        },
        "source": {
            "node": node(net.ext_grid.bus),
            **{"status": 1, "u_ref": net.ext_grid.vm_pu, "sk": 1e15},
        },
        "sym_load": units(net.load, net.storage),
        "sym_gen": units(net.sgen),
    }


def peer_model(net: pp.pandapowerNet) -> Any:
    from power_grid_model import PowerGridModel, initialize_array

    arrays, first = {}, 0
    for name, columns in components(net).items():
        count = len(next(iter(columns.values())))
        arrays[name] = array = initialize_array("input", name, count)
        array["id"], first = first + np.arange(count), first + count
        for column, values in columns.items():
            array[column] = values
    return PowerGridModel(arrays)


def peer_year(net: pp.pandapowerNet) -> Components:
    """Returns each step's powers in W and var, by SimBench's own reading of its profiles."""
    import simbench

    year = simbench.get_absolute_values(net, profiles_instead_of_study_cases=True)

    def watts(column: str, *tables: str) -> Any:
        shapes = ((t, (len(year["load", "p_mw"]), len(net[t]))) for t in tables if len(net[t]))
        blocks = [np.broadcast_to(year.get((t, column), net[t][column]), at) for t, at in shapes]
        return np.ascontiguousarray(np.hstack(blocks) * 1e6)

    return {
        name: {"p_specified": watts("p_mw", *tables), "q_specified": watts("q_mvar", *tables)}
        for name, tables in (("sym_load", ("load", "storage")), ("sym_gen", ("sgen",)))
    }


def year(area: str) -> Iterator[Row]:
    import simbench

    net = simbench.get_simbench_net(name := f"1-MV-{area}--2-sw")
    calculate = partial(
        peer_model(net).calculate_power_flow,
        update_data=peer_year(net),
        threading=0,
        output_component_types=OUTPUTS,
    )
    ours, peers = [], []
    for _ in range(ROUNDS):
        with Site.open(grid=net) as site:
            found, *seconds = timed_with_cpu(partial(site.call, "time_series_flow"))
        ours.append(seconds)
        for method in METHODS:
            theirs, *seconds = timed_with_cpu(partial(calculate, calculation_method=method))
            peers.append(seconds)
    (wall, cpu), (peer_wall, peer_cpu) = np.min(ours, axis=0), np.min(peers, axis=0)
    work, peer = f"{found.steps:,} flows, {name}", f"power-grid-model {shown(peer_wall)}"
    yield Row(work, shown(wall), peer, f"{peer_wall / wall:.1f}x", "1x faster", wall <= peer_wall)
    yield Row("  in CPU time", shown(cpu), shown(peer_cpu), f"{peer_cpu / cpu:.1f}x", "", None)
    vm_pu = theirs["node"]["u_pu"]
    gap = max(abs(found.min_vm_pu.value - vm_pu.min()), abs(found.max_vm_pu.value - vm_pu.max()))
    work, target = "  gap between their extreme voltages", f"{SAME_PU} pu at most"
    yield Row(work, f"{gap:.1g} pu", "", "", target, bool(gap <= SAME_PU))


if __name__ == "__main__":
    if not importlib.util.find_spec("power_grid_model"):
        sys.exit("The peer is power-grid-model. Install it with: pip install -e '.[bench]'")
    report({area: partial(year, area) for area in ("rural", "semiurb", "urban", "comm")})
