"""CGMES 2.4.15 and 3.0, through pandapower's converter, which only ever sees checked files."""

import hashlib
import io
import re
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandapower as pp

from eneros_llm.domain import InputError
from eneros_llm.grid.io.files import ReadBudget, converting, read_bytes
from eneros_llm.grid.io.formats.cgmes.equipment import (
    Cim,
    add_charging,
    connected_equipment,
    take_charging,
)
from eneros_llm.grid.io.formats.cgmes.preparing import add_levels, disconnect, out_of_service
from eneros_llm.grid.io.formats.cgmes.repairs import cells, repair
from eneros_llm.grid.tables.findings import remark
from eneros_llm.i18n import Text

MAX_ZIP_DEPTH = 3

_SUFFIXES = (".xml", ".rdf", ".zip")
_BOUNDARY_NAME = re.compile(r"boundary|(?<![a-z])(eq|tp)?_?bd(?![a-z])", re.IGNORECASE)
_NODES = ("ConnectivityNode", "TopologicalNode")
_VERSIONS = {"CIM-schema-cim16#": "2.4.15", "CIM100#": "3.0"}


def read_cgmes(path: Path) -> pp.pandapowerNet:
    """Reads a zip or a folder. A zip's boundary set may lie beside it, known by its name."""
    from pandapower.converter.cim.cim_classes import CimParser

    with tempfile.TemporaryDirectory() as folder:
        unpacked = _Unpacker(Path(folder))
        files = list(unpacked.models(sorted(path.iterdir()) if path.is_dir() else [path]))
        if len(unpacked.versions) != 1:
            two, none = Text("files of two CGMES versions"), Text("no CGMES 2.4.15 or 3.0 model")
            what = two if files else none
            raise InputError("it holds {what}. Name the zip or the folder of one case", what=what)
        (version,) = unpacked.versions
        parser = CimParser(cgmes_version=version, ignore_errors=True).parse_files(files)
        _require_one_case(parser.cim)
        boundary = None
        if _unknown_nodes(parser.cim) and not path.is_dir():
            boundary = _add_boundary(parser, unpacked, path)
    if unknown := _unknown_nodes(parser.cim):
        raise InputError(
            "it refers to {count} nodes or base voltages that it does not define, such as "
            "{id:.60}. Put its boundary set beside it, or both in one zip or folder",
            count=len(unknown),
            id=min(unknown),
        )
    with converting(f"CGMES {version}"):
        net = _converted(parser, version)
    if boundary:
        problem = Text(
            "has the boundary nodes of {name}, found beside the case", name=boundary.name
        )
        mend = Text("For others, pack them with it")
        remark(net, "boundary", "bus", problem, mend, severity="note")
    net.name = path.stem
    return net


def _converted(parser: Any, version: str) -> pp.pandapowerNet:
    from pandapower.converter.cim.cim2pp.from_cim import from_cim_dict

    equipment = connected_equipment(parser.cim, off := out_of_service(parser.cim))
    parser.prepare_cim_net().set_cim_data_types()
    if version == "3.0":
        disconnect(parser.cim, off)
    add_levels(parser.cim)
    charging = take_charging(parser.cim)
    net = from_cim_dict(parser, cim_version=version, ignore_errors=True, run_powerflow=False)
    repair(net, parser.cim, equipment)
    add_charging(net, charging)
    return net


class _Unpacker:
    """Unpacks models under names of our own, so that an archive cannot choose their paths."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._budget = folder, ReadBudget()
        self.versions: set[str] = set()

    def models(self, paths: Iterable[Path]) -> Iterator[str]:
        for path in paths:
            if path.suffix.lower() in _SUFFIXES and path.is_file():
                self._budget.take(path.stat().st_size, 1)
                yield from self._models(path.name, read_bytes(path), 1)

    def _models(self, name: str, data: bytes, depth: int) -> Iterator[str]:
        if name.lower().endswith(".zip"):
            if depth > MAX_ZIP_DEPTH:
                raise InputError(
                    "it has zips more than {most} deep. Unpack them", most=MAX_ZIP_DEPTH
                )
            self._budget.admit(archive := zipfile.ZipFile(io.BytesIO(data)))
            for member in archive.infolist():
                if (name := member.filename).lower().endswith(_SUFFIXES) and "__MACOSX" not in name:
                    with archive.open(member) as packed:
                        yield from self._models(name, packed.read(member.file_size), depth + 1)
        elif version := _version(name, data):
            self.versions.add(version)
            if not (copy := self._folder / f"{hashlib.sha256(data).hexdigest()}.xml").exists():
                copy.write_bytes(data)
                yield str(copy)


def _version(name: str, data: bytes) -> str | None:
    from lxml import etree

    try:
        # Parsed to the end, as the converter would report a flaw under our name for the file.
        for _, root in etree.iterparse(io.BytesIO(data), resolve_entities=False):
            root.clear()
    except etree.XMLSyntaxError as error:
        raise InputError(
            "{name:.80} is not XML ({msg:.150}). Export it again", name=name, msg=error.msg
        ) from None
    if root.getroottree().docinfo.doctype:
        raise InputError("{name:.80} has a DOCTYPE, which CGMES does not use. Remove it", name=name)
    spaces = tuple(root.nsmap.values())
    return next((v for end, v in _VERSIONS.items() if any(s.endswith(end) for s in spaces)), None)


def _require_one_case(cim: Cim) -> None:
    for profile in ("eq", "ssh"):
        ids, name = cells(cim, [profile], "Terminal", "rdfId"), profile.upper()
        if not any(len(table) for table in cim.get(profile, {}).values()):
            raise InputError(
                "it has no {name} profile. Name the zip or the folder that holds the case's EQ, "
                "SSH and TP files",
                name=name,
            )
        if len(ids) != len(set(ids)):
            raise InputError("it holds two {name} profiles of one grid. Keep one case", name=name)
    if not any(cells(cim, ("eq", "tp"), "Terminal", kind) for kind in _NODES):
        raise InputError("it has no TP profile, so nothing is connected. Add it")


def _unknown_nodes(cim: Cim) -> set[str]:
    own, every = ("eq", "tp"), ("eq", "tp", "eq_bd", "tp_bd")
    users = dict.fromkeys(_NODES, "Terminal") | {"BaseVoltage": "VoltageLevel"}
    used = {str(id) for kind, user in users.items() for id in cells(cim, own, user, kind)}
    return used - {id for kind in users for id in cells(cim, every, kind, "rdfId")}


def _add_boundary(parser: Any, unpacked: _Unpacker, case: Path) -> Path | None:
    """Takes the first set beside the case that defines all that it lacks."""
    others = (path for path in sorted(case.parent.iterdir()) if path != case)
    beside = [path for path in others if _BOUNDARY_NAME.search(path.stem)]
    sets = [[p] for p in beside if p.suffix.lower() == ".zip"]
    for paths in (*sets, [p for p in beside if p.suffix.lower() != ".zip"]):
        found = type(parser)(cgmes_version=parser.cgmes_version, ignore_errors=True)
        found.parse_files(list(unpacked.models(paths)))
        boundary = {name: found.cim[name] for name in ("eq_bd", "tp_bd") if name in found.cim}
        if not _unknown_nodes(merged := parser.cim | boundary):
            parser.cim = merged
            return paths[0]
    return None
