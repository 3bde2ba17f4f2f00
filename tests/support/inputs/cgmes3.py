"""A CGMES 3.0 case by nodes and breakers, to which a test adds equipment."""

from collections import defaultdict

from inputs.samples import _MODEL, _cim, zipped

_PROFILES = {
    "eq": "CoreEquipment-EU",
    "ssh": "SteadyStateHypothesis-EU",
    "tp": "Topology-EU",
    "bd": "EquipmentBoundary-EU",
}
LEVEL = {"BaseVoltage": "#_kv"}


class Case:
    """An infeed at node a, and a line to node b, which has 10 MW of load. Both are at 110 kV."""

    def __init__(self):
        self.parts = defaultdict(list)
        self.define("BaseVoltage", "kv", "bd", nominalVoltage=110)
        self.define("Substation", "yard")
        self.define("VoltageLevel", "level", Substation="#_yard", **LEVEL)
        self.node("a")
        self.node("b")
        holding = {"enabled": "true", "targetValue": 110}
        self.define(
            "RegulatingControl", "holds", "eq", holding, Terminal="#_feed1", mode="#K.voltage"
        )
        slack = {"p": 0, "q": 0, "referencePriority": 1, "controlEnabled": "true"}
        self.add("ExternalNetworkInjection", "feed", "a", slack, RegulatingControl="#_holds")
        self.line("line", "ab")
        self.add("EnergyConsumer", "town", "b", {"p": 10, "q": 2})

    def define(self, kind, id, profile="eq", state=None, **fields):
        self.parts[profile].append(_cim(kind, f"_{id}", **fields))
        if state:
            self.parts["ssh"].append(_cim(kind, f"#_{id}", **state))

    def node(self, id, profile="eq", container="#_level"):
        self.define("ConnectivityNode", id, profile, ConnectivityNodeContainer=container)
        self.define("TopologicalNode", f"t{id}", "tp", ConnectivityNodeContainer=container, **LEVEL)
        self.parts["tp"].append(_cim("ConnectivityNode", f"#_{id}", TopologicalNode=f"#_t{id}"))

    def add(self, kind, id, nodes, state=None, in_service="true", **fields):
        """What has no state of its own is in service as plain `Equipment`."""
        self.define(kind, id, **fields)
        self.parts["ssh"].append(
            _cim(kind if state else "Equipment", f"#_{id}", inService=in_service, **state or {})
        )
        for n, node in enumerate(nodes, 1):
            own = {"ConductingEquipment": f"#_{id}", "ConnectivityNode": f"#_{node}"}
            self.define(
                "Terminal", f"{id}{n}", "eq", {"connected": "true"}, sequenceNumber=n, **own
            )
            self.parts["tp"].append(_cim("Terminal", f"#_{id}{n}", TopologicalNode=f"#_t{node}"))

    def line(self, id, nodes, **more):
        self.add("ACLineSegment", id, nodes, r=1, x=4, bch=0, gch=0, length=10, **LEVEL, **more)

    def transformer(self, id, nodes, b=0, **more):
        self.add("PowerTransformer", id, nodes, **more)
        for n in range(1, len(nodes) + 1):
            own = {"PowerTransformer": f"#_{id}", "Terminal": f"#_{id}{n}", "endNumber": n}
            sizes = {"ratedS": 100, "ratedU": 110, "r": 0.1, "x": 6, "b": b, "g": 0}
            self.define("PowerTransformerEnd", f"{id}end{n}", **own, **sizes, **LEVEL)

    def tap(self, kind, end, step, **fields):
        steps = {"lowStep": -9, "neutralStep": 0, "highStep": 9, "TransformerEnd": f"#_{end}"}
        self.define(kind, f"{kind}{end}", "eq", {"step": step}, **steps, **fields)

    def zipped(self):
        model = _MODEL.replace("2013/CIM-schema-cim16", "CIM100")
        texts = {_PROFILES[name]: "\n".join(parts) for name, parts in self.parts.items()}
        return zipped({f"{name}.xml": model.format(name, text) for name, text in texts.items()})
