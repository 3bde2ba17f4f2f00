"""What a short-circuit study needs beyond a power flow: what may be assumed, and what may not."""

from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
import pandapower as pp
import pandas as pd

from eneros_llm.domain import Ref, Value
from eneros_llm.grid.analysis.short_circuit.vector_groups import windings
from eneros_llm.grid.tables.columns import Floats, numbers

FaultKind = Literal["3ph", "2ph", "1ph"]
Case = Literal["max", "min"]

_MAY_BE_ZERO = ("rx", "r0x0", "r0_", "c0_", "vkr0", "mag0_rx", "si0", "rft0", "rtf0")
_WINDINGS = [f"{name}_{side}_percent" for name in ("vk0", "vkr0") for side in ("hv", "mv", "lv")]
_ZERO_SEQUENCE = {
    "line": ["r0_ohm_per_km", "x0_ohm_per_km", "c0_nf_per_km"],
    "trafo": ["vk0_percent", "vkr0_percent", "mag0_percent", "mag0_rx", "si0_hv_partial"],
    "trafo3w": _WINDINGS,
    "impedance": ["rft0_pu", "xft0_pu", "rtf0_pu", "xtf0_pu"],
}
_MOTOR = ["vn_kv", "lrc_pu", "rx", "efficiency_n_percent", "cos_phi_n"]
_MACHINES = {"async": ["sn_mva", "lrc_pu", "rx"], "async_doubly_fed": ["max_ik_ka", "kappa", "rx"]}


class MissingData(Value):
    """A column that the file leaves blank, or fills with a figure that cannot be."""

    column: str
    elements: tuple[Ref, ...]
    assumed: str | None = None


class _Default(NamedTuple):
    table: str
    column: str
    wording: str
    value: Callable[[pp.pandapowerNet], Any]
    case: Case | None = None


def _fictitious_ohm(net: pp.pandapowerNet) -> Floats:
    """The stator resistance that IEC 60909 gives a generator, by its voltage and size."""
    kv, mva = numbers(net.gen, "vn_kv"), numbers(net.gen, "sn_mva")
    ratio = np.select([kv <= 1, mva < 100], [0.15, 0.07], 0.05)
    return np.asarray(ratio * numbers(net.gen, "xdss_pu") * kv**2 / mva)


def _filed_size(net: pp.pandapowerNet) -> Floats:
    return np.fmax(numbers(net.sgen, "max_p_mw"), np.abs(numbers(net.sgen, "p_mw")))


def _highest_power(net: pp.pandapowerNet) -> Floats:
    powers = [numbers(net.storage, column, 0) for column in ("p_mw", "min_p_mw", "max_p_mw")]
    return np.asarray(np.abs(powers).max(axis=0))


_DEFAULTS = (
    _Default("ext_grid", "rx_max", "0.1", lambda _: 0.1, "max"),
    _Default("ext_grid", "rx_min", "0.1", lambda _: 0.1, "min"),
    _Default("gen", "vn_kv", "bus vn_kv", lambda net: net.bus.vn_kv[net.gen.bus].to_numpy()),
    _Default("gen", "cos_phi", "0.85", lambda _: 0.85),
    _Default("gen", "rdss_ohm", "IEC 60909 R_Gf", _fictitious_ohm),
    _Default("sgen", "sn_mva", "max(p_mw, max_p_mw)", _filed_size, "max"),
    _Default("sgen", "k", "1.2", lambda _: 1.2, "max"),
    _Default("storage", "sn_mva", "max(|p_mw|, |min_p_mw|, |max_p_mw|)", _highest_power, "max"),
    _Default("storage", "k", "1.2", lambda _: 1.2, "max"),
    _Default("line", "endtemp_degree", "80", lambda _: 80, "min"),
)


def mark_induction_machines(sgen: pd.DataFrame) -> None:
    """Describes as induction machines the motors among the static generators, and their like.

    Such a row has the type `motor` or is no current source, and `k` is its locked-rotor current.
    """
    lrc_pu = numbers(sgen, "lrc_pu", numbers(sgen, "k"))
    described = (lrc_pu > 0) & (numbers(sgen, "rx") >= 0) & (numbers(sgen, "sn_mva") > 0)
    rotating = _is(sgen, "motor", "type") | (described & (numbers(sgen, "current_source", 1) == 0))
    marked = rotating & ~is_induction_machine(sgen)
    sgen["lrc_pu"] = np.where(marked, lrc_pu, numbers(sgen, "lrc_pu"))
    sgen["generator_type"] = np.where(marked, "async", sgen.get("generator_type"))


def unmodelled_sources(net: pp.pandapowerNet) -> Iterator[Ref]:
    """The static generators and the loads that may feed a fault, and do not say how."""
    sgen, load = net.sgen, net.load
    unknown = (numbers(sgen, "current_source", 1) == 0) & ~is_induction_machine(sgen)
    motors = _is(load, "motor", "type") | _is(load, "AsynchronousMachine", "origin_class")
    yield from (Ref("sgen", index) for index in sgen.index[unknown])
    yield from (Ref("load", index) for index in load.index[motors])


def missing_data(net: pp.pandapowerNet, fault: FaultKind, case: Case) -> list[MissingData]:
    """Lists the blanks that decide the current, for which no figure may be assumed."""
    needs = [
        ("ext_grid", [f"s_sc_{case}_mva"], True),
        ("gen", ["sn_mva", "xdss_pu"], True),
        ("motor", _MOTOR, case == "max"),
        *(("sgen", columns, _is(net.sgen, kind)) for kind, columns in _MACHINES.items()),
    ]
    if fault == "1ph":
        needs.append(("ext_grid", [f"x0x_{case}", f"r0x0_{case}"], True))
        needs += [(table, columns, True) for table, columns in _ZERO_SEQUENCE.items()]
        needs += [(table, ["vector_group"], True) for table in ("trafo", "trafo3w")]
    gaps = (
        _missing_column(net, table, column, _unusable(net[table], column) & which)
        for table, columns, which in needs
        for column in columns
    )
    return [gap for gap in gaps if gap.elements]


def fill_defaults(net: pp.pandapowerNet, case: Case) -> Iterator[MissingData]:
    """Writes usual figures into the blanks that matter less, and yields each of them."""
    converters = ~is_induction_machine(net.sgen)
    net.sgen["current_source"] = converters & (numbers(net.sgen, "current_source", 1) > 0)
    for default in (each for each in _DEFAULTS if each.case in (None, case)):
        table = net[default.table]
        given = numbers(table, default.column)
        blank = ~(np.isfinite(given) & (given >= 0))
        if default.table == "gen" and default.column != "rdss_ohm":
            blank |= given == 0
        table[default.column] = np.where(blank, default.value(net), given)
        used = numbers(table, "current_source", 1) > 0
        if (gap := _missing_column(net, default.table, default.column, blank & used)).elements:
            yield gap.model_copy(update={"assumed": default.wording})


def is_induction_machine(sgen: pd.DataFrame) -> Any:
    return np.any([_is(sgen, kind) for kind in _MACHINES], axis=0)


def _is(table: pd.DataFrame, kind: str, column: str = "generator_type") -> Any:
    kinds = table.get(column, pd.Series(None, table.index, object))
    return kinds.isin([kind]).to_numpy(bool)


def _unusable(table: pd.DataFrame, column: str) -> Any:
    if column == "vector_group":
        return (windings(table) == "").to_numpy()
    given = numbers(table, column)
    return ~(np.isfinite(given) & (given >= 0 if column.startswith(_MAY_BE_ZERO) else given > 0))


def _missing_column(net: pp.pandapowerNet, table: str, column: str, lacking: Any) -> MissingData:
    elements = tuple(Ref(table, index) for index in net[table].index[lacking])
    return MissingData(column=column, elements=elements)
