"""Small files in each format, and ways to look at what was read from them."""

import io
import tempfile
import zipfile
from functools import cache
from pathlib import Path

import openpyxl
import pandas as pd

from eneros_llm.grid import Network, load_grid, save_grid
from eneros_llm.grid.tables.findings import remarks

from grids import ring

MATPOWER = """function mpc = small
mpc.version = '2';
mpc.baseMVA = 100;
mpc.bus = [
    10 3  0  0 0 0 1 1 0 220 1 1.10 0.90;
    20 2 20  5 0 0 1 1 0 220 1 1.10 0.90;
    35 1 60 20 1 9 1 1 0 110 1 1.06 0.94;
    47 1 30 10 0 0 1 1 0 110 1 1.06 0.94;
];
mpc.gen = [
    10  0 0 90 -90 1.02 100 1 200 0;
    20 40 0 60 -60 1.01 100 1  80 5;
];
mpc.branch = [
    10 20 0.010 0.08 0.10 150 160 170 0    0 1  -30  30;
    35 10 0.002 0.10 0.04 120   0   0 0.96 3 1  -10  20;
    20 47 0.003 0.12 -0.02 90   0   0 1.03 0 1 -360 360;
    35 47 0.020 0.09 0.02   0   0   0 0    0 1    0   0;
    10 47 0.002 0.10 0     50   0   0 1    0 0 -360 360;
];
mpc.gencost = [
    2 0 0 3 0.01  20 100    0  0    0;
    1 0 0 3 5    150  40 850 80 2050;
];
"""

UCTE = """##C 2007.05.01
##N
##ZDE
DNORTH11 Nordhöhe     0 3 390.00       0       0       0       0
DSOUTH11 South        0 0         100.00
DSOUTH12 South bar    0 0          50.00   10.00       0       0
DTOWN_21 Town         0 0          80.00   20.00       0       0
##L
DNORTH11 DSOUTH11 1 0 2.0000 20.000 100.0000   1000 Main
DNORTH11 DSOUTH11 2 8 2.0000 20.000 100.0000   1000 Spare
DSOUTH11 DSOUTH12 1 2 0.0000 0.0000 0.000000    500 Coupler
##T
DTOWN_21 DSOUTH11 1 0 220.0 380.0 300.0 0.3000 18.000 -2.00000 1.0000    787 Town
##R
DTOWN_21 DSOUTH11 1 1.250  9  -2
"""

_MODEL = """<?xml version="1.0" encoding="utf-8"?>
<rdf:RDF xmlns:cim="http://iec.ch/TC57/2013/CIM-schema-cim16#"
 xmlns:md="http://iec.ch/TC57/61970-552/ModelDescription/1#"
 xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<md:FullModel rdf:about="urn:uuid:{0}">
<md:Model.profile>http://entsoe.eu/CIM/{0}/3/1</md:Model.profile></md:FullModel>
{1}
</rdf:RDF>
"""


def _cim(kind, id, **fields):
    """An id or a value that starts with # refers to something defined elsewhere."""
    lines = [f'<cim:{kind} rdf:{"about" if id[0] == "#" else "ID"}="{id}">']
    for name, value in (fields if id[0] == "#" else {"name": id[1:], **fields}).items():
        tag = f"cim:{kind}.{name}"
        is_link = str(value)[0] == "#"
        lines += [f'<{tag} rdf:resource="{value}"/>' if is_link else f"<{tag}>{value}</{tag}>"]
    return "\n".join([*lines, f"</cim:{kind}>"])


def cgmes_models(spurs=0):
    """An infeed, a line, and 10 MW of load and a 2 MW motor; the boundary set has the voltage.

    Each spur is one more line, to a bus with nothing on it.
    """
    lines = {"line": "ab"} | {
        f"spur{n}-": (f"end{n // 4 - 1}" if n > 3 else "b", f"end{n}") for n in range(spurs)
    }
    ends = [("feed", 1, "a"), ("town", 1, "b"), ("pump", 1, "b")]
    ends += [(line, n, bus) for line, buses in lines.items() for n, bus in enumerate(buses, 1)]
    level = {"BaseVoltage": "#_kv"}
    profiles = {
        "EquipmentCore": [
            _cim("Substation", "_yard"),
            _cim("VoltageLevel", "_level", Substation="#_yard", **level),
            _cim("ExternalNetworkInjection", "_feed", RegulatingControl="#_holds"),
            _cim("RegulatingControl", "_holds", Terminal="#_feed1", mode="#Kind.voltage"),
            *(
                _cim("ACLineSegment", f"_{line}", r=12.1, x=12.1, bch=0, gch=0, length=10, **level)
                for line in lines
            ),
            _cim("EnergyConsumer", "_town"),
            _cim("AsynchronousMachine", "_pump", ratedMechanicalPower=3, ratedPowerFactor=0.9),
            *(
                _cim("Terminal", f"_{of}{n}", ConductingEquipment=f"#_{of}", sequenceNumber=n)
                for of, n, _ in ends
            ),
        ],
        "SteadyStateHypothesis": [
            _cim(
                "ExternalNetworkInjection",
                "#_feed",
                p=0,
                q=0,
                referencePriority=1,
                controlEnabled="true",
            ),
            _cim("RegulatingControl", "#_holds", enabled="true", targetValue=110),
            _cim("EnergyConsumer", "#_town", p=10, q=2),
            _cim("AsynchronousMachine", "#_pump", p=2, q=1),
            *(_cim("Terminal", f"#_{of}{n}", connected="true") for of, n, _ in ends),
        ],
        "Topology": [
            *(
                _cim("TopologicalNode", f"_{bus}", ConnectivityNodeContainer="#_level", **level)
                for bus in dict.fromkeys(bus for _, _, bus in ends)
            ),
            *(_cim("Terminal", f"#_{of}{n}", TopologicalNode=f"#_{bus}") for of, n, bus in ends),
        ],
        "EquipmentBoundary": [_cim("BaseVoltage", "_kv", nominalVoltage=110)],
    }
    return {f"{name}.xml": _MODEL.format(name, "\n".join(of)) for name, of in profiles.items()}


def zipped(members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


@cache
def ring_file(suffix):
    """`grids.ring` as the product exports it."""
    with tempfile.TemporaryDirectory() as folder:
        net = ring()
        net.std_types = {kind: {} for kind in net.std_types}
        save_grid(net, path := Path(folder, f"ring{suffix}"))
        return path.read_bytes()


def ring_workbook(edit):
    book = openpyxl.load_workbook(io.BytesIO(ring_file(".xlsx")))
    edit(book)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


HOURS = pd.date_range("2024-01-11", periods=72, freq="h")


def history_text(header="time,load_mw", row="{t},{v}", times=HOURS):
    """A row for each time `t`, whose value `v` starts at 1200.5 and rises by 1 through a day."""
    rows = [row.format(t=time, v=1200.5 + n % 24) for n, time in enumerate(times)]
    return "\n".join([header, *rows, ""])


def written(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def solved(source):
    """The grid with pandapower's result tables."""
    return Network(load_grid(source)).export({})


def remarks_on(net):
    return " ".join(map(str, remarks(net)))
