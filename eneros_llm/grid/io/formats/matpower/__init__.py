"""MATPOWER cases, from `.m` and `.mat` files. Nothing in them is run."""

from pathlib import Path

import pandapower as pp

from eneros_llm.grid.io.files import decoded, read_bytes
from eneros_llm.grid.io.formats.matpower.binary import read_variables
from eneros_llm.grid.io.formats.matpower.case import MatpowerCase
from eneros_llm.grid.io.formats.matpower.conversion import to_net
from eneros_llm.grid.io.formats.matpower.statements import Script

MAX_SCRIPT_BYTES = 128 << 20


def read_m(path: Path) -> pp.pandapowerNet:
    variables = Script(decoded(read_bytes(path, MAX_SCRIPT_BYTES))).read()
    return to_net(MatpowerCase.from_variables(variables), path.stem)


def read_mat(path: Path) -> pp.pandapowerNet:
    return to_net(MatpowerCase.from_variables(read_variables(read_bytes(path))), path.stem)
