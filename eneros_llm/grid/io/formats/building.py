"""Fills a network's tables a column at a time, which `create_*` does slowly or not at all."""

import copy
from functools import cache
from typing import Any

import numpy as np
import pandapower as pp
import pandas as pd

from eneros_llm.grid.tables.columns import VOLTAGE_DEPENDENCE
from eneros_llm.grid.tables.findings import note_correction
from eneros_llm.i18n import Text

_ZERO = (
    *("g_us_per_km", "pfe_kw", "i0_percent", "shift_degree", "va_degree", "z_ohm", "min_e_mwh"),
    *("gf_pu", "bf_pu", "gt_pu", "bt_pu", "shift_mv_degree", "shift_lv_degree"),
    *VOLTAGE_DEPENDENCE,
)
UNRATED_MVA = 99_999.0
"""A transformer's impedance needs a base even where it has no rating."""
NEUTRAL: dict[str, float] = {
    **dict.fromkeys(_ZERO, 0.0),
    **dict.fromkeys(("scaling", "df", "step", "slack_weight"), 1.0),
    **dict.fromkeys(("parallel", "max_step"), 1),
}
"""For columns that a file may leave out, the value that changes nothing."""


def empty_net() -> pp.pandapowerNet:
    """An empty network, which is copied much faster than it is created."""
    return copy.deepcopy(_empty_net())


@cache
def empty_tables_json() -> dict[str, str]:
    """The text that pandapower saves for each table of an empty network."""
    tables = {name: t for name, t in _empty_net().items() if isinstance(t, pd.DataFrame)}
    return {name: table.to_json(orient="split") for name, table in tables.items()}


@cache
def _empty_net() -> pp.pandapowerNet:
    return pp.create_empty_network()


def fill_table(net: pp.pandapowerNet, name: str, index: Any, /, **columns: Any) -> None:
    """Set an empty table from columns, which are taken by position.

    As with `create_*`, rows are in service and closed by default. The rest is neutral or blank.
    """
    columns = {flag: True for flag in ("in_service", "closed") if flag in net[name]} | columns
    given = {key: v.to_numpy() if isinstance(v, pd.Series) else v for key, v in columns.items()}
    table = pd.DataFrame(given, pd.Index(index, dtype="int64").rename(None))
    if len(table):
        net[name] = with_all_columns(table, net[name])


def append_rows(net: pp.pandapowerNet, name: str, reading: str, /, **columns: Any) -> None:
    """Add rows that a converter has passed over, each with a note on how it is read."""
    given = {key: v.to_numpy() if isinstance(v, pd.Series) else v for key, v in columns.items()}
    if len(rows := pd.DataFrame(given)):
        rows.index += int(net[name].index.max()) + 1 if len(net[name]) else 0
        net[name] = pd.concat([t for t in (net[name], with_all_columns(rows, net[name])) if len(t)])
        note_correction(net, name, rows.index, reading)


def append_charging(net: pp.pandapowerNet, bus: Any, siemens: Any, trafo: Any) -> None:
    """Add wards for capacitive transformers, as pandapower takes every one for inductive."""
    append_rows(
        net,
        "ward",
        Text("is the charging of a transformer"),
        bus=bus,
        qz_mvar=-np.asarray(siemens, float) * net.bus.vn_kv[bus].to_numpy() ** 2,
        **dict.fromkeys(("ps_mw", "qs_mvar", "pz_mw"), 0.0),
        in_service=True,
        charging_of_trafo=trafo,
    )
    own = net.trafo.index.intersection(trafo)
    note_correction(net, "trafo", own, Text("has a capacitive B, for which a ward stands"))


def with_all_columns(table: pd.DataFrame, empty: pd.DataFrame) -> pd.DataFrame:
    """The table with each column that pandapower's own empty one has."""
    added = {}
    for column in empty.columns.difference(table.columns, sort=False):
        kind = empty[column].dtype
        if column in NEUTRAL or kind == "bool":
            added[column] = pd.Series(NEUTRAL.get(column, False), table.index)
        elif kind == "object":
            added[column] = pd.Series([None] * len(table), table.index, object)
        else:
            added[column] = pd.Series(None, table.index, "Int64" if kind == "Int64" else float)
    whole = table.assign(**added)
    return whole[[*empty.columns, *whole.columns.difference(empty.columns, sort=False)]]
