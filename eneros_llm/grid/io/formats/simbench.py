"""SimBench's benchmark grids, by code, with a year of profiles."""

import re

import pandapower as pp

from eneros_llm.domain import InputError, suggest

CODE = re.compile(r"\d-[a-z_]+-[a-z0-9]+-[a-z0-9.]*-\d-(no_)?sw", re.IGNORECASE)


def read_simbench(code: str) -> pp.pandapowerNet:
    try:
        import simbench
    except ImportError:
        raise InputError("SimBench is not installed. Run: pip install simbench") from None
    codes = {known.lower(): known for known in simbench.collect_all_simbench_codes()}
    if code.lower() not in codes:
        raise InputError("SimBench has no such grid. {hint}", hint=suggest(code, codes))
    net = simbench.get_simbench_net(codes[code.lower()])
    # SimBench gives no type, and pandapower then ignores the tap position.
    untyped = net.trafo.tap_changer_type.isna() & (net.trafo.tap_step_percent > 0)
    net.trafo["tap_changer_type"] = net.trafo.tap_changer_type.mask(untyped, "Ratio")
    return net
