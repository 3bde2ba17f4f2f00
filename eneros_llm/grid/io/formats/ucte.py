"""UCTE-DEF, through pandapower's converter, with what that misreads checked or put right."""

import re
import tempfile
from pathlib import Path

import numpy as np
import pandapower as pp
import pandas as pd

from eneros_llm.domain import InputError
from eneros_llm.grid.io.files import WESTERN, converting, decoded, read_bytes
from eneros_llm.grid.io.formats.building import UNRATED_MVA, append_charging
from eneros_llm.grid.tables.columns import numbers
from eneros_llm.grid.tables.findings import note_correction
from eneros_llm.i18n import Text, listed

_MAX_BYTES = 64 << 20
_LAYOUTS = {
    "N": "a8 a12 i1 I1 f6 f7 f7 f7 f7 f7 f7 f7 f7 f5 f7 f7 f7",
    "L": "a8 a8 a1 I1 F6 F6 f8 f6 a12",
    "T": "a8 a8 a1 I1 F5 F5 f5 F6 F6 f8 f6 f6 a12",
    "R": "a8 a8 a1 f5 f2 f3 f5 f5 f5 f2 f3 f5 a4",
    "TT": "a8 a8 a1 a1 F3 F6 F6 f5 f5",
}
"""Each field's kind (text, digit or number; a capital if needed) and width. A space follows."""
_CODES = {"N": (24, "0123"), "L": (20, "012789"), "T": (20, "0189")}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?", re.ASCII)


def read_ucte(path: Path) -> pp.pandapowerNet:
    from pandapower.converter.ucte.from_ucte import from_ucte_dict
    from pandapower.converter.ucte.ucte_parser import UCTEParser

    blocks = _blocks(decoded(read_bytes(path, _MAX_BYTES), WESTERN))
    if not any(record[24] == "3" for record in blocks["N"]):
        raise InputError("it has no slack. Give one node in ##N the type 3, and a voltage")
    with tempfile.TemporaryDirectory() as folder:
        # The parser opens a path, in the locale's encoding. Names are put back afterwards.
        text = "".join(f"##{name}\n" + "".join(f"{r}\n" for r in blocks[name]) for name in _LAYOUTS)
        (checked := Path(folder, "grid.uct")).write_bytes(text.encode("ascii", "replace"))
        (parser := UCTEParser(str(checked))).parse_file()
    tables = parser.get_data()
    for block, column, start in (("N", "node_name", 9), ("L", "name", 52), ("T", "name", 77)):
        names = [record[start : start + 12].strip() for record in blocks[block]]
        tables[block][column] = pd.Series(names, dtype=object)
    tabled = _set_tap_impedances(tables, blocks)
    trafos = tables["T"].copy()
    _prepare(tables)
    with converting("UCTE"):
        net = from_ucte_dict(parser, clip_small_x_values=False)
    _repair(net, tables)
    _add_charging(net, trafos)
    reading = Text("has its present tap's impedance in ##TT")
    note_correction(net, "trafo", net.trafo.index[tabled], reading)
    net.name = path.stem
    return net


def _blocks(text: str) -> dict[str, list[str]]:
    blocks: dict[str, list[str]] = {name: [] for name in (*_LAYOUTS, "E", "C")}
    seen: dict[str, set[str]] = {name: set() for name in _LAYOUTS}
    block = ""
    for number, line in enumerate(text.split("\n"), 1):
        if heading := re.match(r"\s*##([A-Za-z]*)", line):
            name = heading[1].upper()
            if name.startswith("Z") and block == "N":
                continue
            block = "C" if name.startswith("C") else name
            if block in blocks:
                continue
            problem: Text | None = Text("starts a block that UCTE-DEF does not have")
        elif line.strip("\x1a \t"):
            record = line.rstrip().ljust(128)
            problem = None if block else Text("comes before any block. Start the file with ##C")
            if block in _LAYOUTS:
                problem = _layout_problem(record, block) or _record_problem(record, block, seen)
            blocks.get(block, []).append(record)
        else:
            continue
        if problem:
            raise InputError(
                "line {n} ({line:.30}) {why}", n=number, line=line.strip(), why=problem
            )
    return blocks


def _layout_problem(record: str, block: str) -> Text | None:
    """Reports a value that has slipped by a column, and so would lose a digit or its sign."""
    start = 0
    for field in _LAYOUTS[block].split():
        kind, end = field[0], start + int(field[1:])
        value = record[start:end].strip()
        if record[end] != " " and (kind != "a" or end < 21):
            fault = Text("runs on past columns {m} to {n}", m=start + 1, n=end)
        elif kind != "a" and (value or kind.isupper()) and not _NUMBER.fullmatch(value):
            fault = Text("has no number in columns {m} to {n}", m=start + 1, n=end)
        else:
            start = end + 1
            continue
        return Text("{fault}. Put each value in its columns", fault=fault)
    column, codes = _CODES.get(block, (0, record[0]))
    if record[column] not in codes:
        n, known = column + 1, listed(codes)
        return Text("has an unknown code in column {n}. Use one of {codes}", n=n, codes=known)
    if block == "N" and not re.match(r"\S.{5}[0-9A-Z]", record):
        return Text("has no voltage code as the node's seventh character. Give it one")
    if block == "N" and record[24] in "23" and not float(record[26:32].strip() or 0) > 0:
        return Text("holds a voltage and does not give it. Put it, in kV, in columns 27 to 32")
    return None


def _record_problem(record: str, block: str, seen: dict[str, set[str]]) -> Text | None:
    key = record[: 8 if block == "N" else 19]
    if key in seen[block] and block != "TT":
        return Text("repeats an earlier record's name. Rename one, or change its order code")
    seen[block].add(key)
    if block == "R" and key not in seen["T"]:
        return Text(
            "regulates a transformer that ##T does not have. Give its nodes in the same order"
        )
    if block != "N" and not {record[:8], record[9:17]} <= seen["N"]:
        return Text("names a node that ##N does not have. Correct it, or add the node")
    return None


def _set_tap_impedances(tables: dict[str, pd.DataFrame], blocks: dict[str, list[str]]) -> list[int]:
    """Gives transformers the impedance that ##TT has for their position, and returns their rows."""
    by_tap = {(r[:19], float(r[22:25])): (float(r[26:32]), float(r[33:39])) for r in blocks["TT"]}
    # The table is of the angle regulation, where a transformer has both.
    positions = {r[:19]: float(r[54:57].strip() or r[29:32].strip() or 0) for r in blocks["R"]}
    rows = []
    for row, record in enumerate(blocks["T"]):
        if ohms := by_tap.get((record[:19], positions.get(record[:19], 0))):
            tables["T"].loc[tables["T"].index[row], ["r", "x"]] = ohms
            rows.append(row)
    return rows


def _add_charging(net: pp.pandapowerNet, trafos: pd.DataFrame) -> None:
    """Adds charging at node 1, as in UCTE-DEF. The converter makes it the high side if higher."""
    charged = (trafos.b > 0).to_numpy()
    bus = np.where(trafos.voltage1 > trafos.voltage2, net.trafo.hv_bus, net.trafo.lv_bus)
    append_charging(net, bus[charged], trafos.b[charged] * 1e-6, net.trafo.index[charged])


def _prepare(tables: dict[str, pd.DataFrame]) -> None:
    nodes, lines, trafos = tables["N"], tables["L"], tables["T"]
    # One blank would have the converter drop the whole load or generator.
    powers = ["p_load", "q_load", "p_gen", "q_gen"]
    nodes[powers] = nodes[powers].fillna(0)
    lines["b"] = lines.b.fillna(0)
    trafos[["s", "b", "g"]] = trafos[["s", "b", "g"]].fillna(0)
    trafos["b"] = trafos.b.clip(upper=0)
    # It would invent a rating of 1,001 MVA.
    by_current = np.sqrt(3) * trafos.voltage1 * trafos.i / 1e3
    trafos["s"] = trafos.s.where(trafos.s > 0, by_current.where(by_current > 0, UNRATED_MVA))
    # What it turns into an impedance loses its rating and its ratio.
    lines["status"] = lines.status.replace({1: 0, 9: 8})
    trafos.loc[(trafos.b == 0) & (trafos.g == 0), "g"] = 1e-12


def _repair(net: pp.pandapowerNet, tables: dict[str, pd.DataFrame]) -> None:
    lines = tables["L"]
    couplers = lines[lines.status.isin([2, 7]) | (lines[["r", "x", "b"]] == 0).all(axis=1)]
    net.switch["in_ka"] = (couplers.i.where(couplers.i > 0) / 1e3).to_numpy(float)
    # What is left as an impedance is a series capacitor, whose microsiemens were taken for ohms.
    base_ohm = net.impedance.from_bus.map(net.bus.vn_kv) ** 2 / net.impedance.sn_mva
    for column in ("bf_pu", "bt_pu"):
        net.impedance[column] *= base_ohm**2 * 1e-6 / 2
    net.trafo["df"] = net.trafo.df.where(net.trafo.df > 0, 1.0)
    for table in (net.gen, net.sgen):
        # Files differ on which end of a range, in the sign of consumption, is its minimum.
        ends = table.reindex(columns=["min_q_mvar", "max_q_mvar"]).to_numpy(float)
        turned = ends[:, :1] > ends[:, 1:]
        table[["min_q_mvar", "max_q_mvar"]] = np.where(turned, ends[:, ::-1], ends)
    _repair_second_changers(net, tables)


def _repair_second_changers(net: pp.pandapowerNet, tables: dict[str, pd.DataFrame]) -> None:
    """Repairs symmetrical shifters beside a ratio tap, which the converter makes quadrature."""
    kinds = tables["T"].merge(tables["R"], "left", ["node1", "node2", "order_code"]).angle_reg_type
    second = (kinds == "SYMM").to_numpy() & ~np.isnan(numbers(net.trafo, "tap2_pos"))
    if second.any():
        net.trafo.loc[second, "tap2_changer_type"] = "Symmetrical"
        reading = Text("is read as a symmetrical shifter")
        note_correction(net, "trafo", net.trafo.index[second], reading)
