"""Gets a pandapower network from a name, a JSON file or an object, and writes one."""

import copy
import inspect
import logging
import os
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import pandapower as pp
import pandapower.networks

from eneros_llm.domain import InputError, suggest
from eneros_llm.grid.screening import OBJECT_TABLES, screen

MAX_FILE_BYTES = 512 << 20

GridSource: TypeAlias = "str | os.PathLike[str] | pp.pandapowerNet"


def load_grid(source: GridSource) -> pp.pandapowerNet:
    """A network of our own; an object that is passed in is copied."""
    if isinstance(source, pp.pandapowerNet):
        return copy.deepcopy(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"A grid is a name, a path or a pandapowerNet, not a {type(source).__name__}."
        )
    stock = _stock_networks()
    if isinstance(source, str) and source in stock:
        with _quietly():
            net = stock[source]()
        if isinstance(net, pp.pandapowerNet):
            return net
    path = Path(source).expanduser()
    if not path.suffix and not os.path.exists(path):  # noqa: PTH110, as this one never raises
        raise InputError(
            f"No pandapower network or file is named {str(source)!r:.80}. "
            + suggest(str(source), stock)
        )
    return _read(path)


def _read(path: Path) -> pp.pandapowerNet:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"it is larger than {MAX_FILE_BYTES >> 20} MiB. Remove its profiles")
        if path.suffix.lower() != ".json":
            raise InputError("only pandapower JSON is read. Write it with pandapower.to_json")
        return from_text(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        cause = f"{error.strerror}. Check the path"
    except InputError as error:
        cause = str(error)
    except Exception as error:  # pandapower fails in many ways on a damaged file
        cause = f"{error!s:.200}. Write it again with pandapower.to_json"
    raise InputError(f"Cannot read the grid {path}: {cause}.")


def from_text(text: str) -> pp.pandapowerNet:
    with _quietly():
        return pp.from_json_string(screen(text), convert=True)


def to_text(net: pp.pandapowerNet) -> str:
    """JSON that `from_text` reads back."""
    tables = {name: table for name, table in net.items() if name not in OBJECT_TABLES}
    with _quietly():
        return str(pp.to_json(pp.pandapowerNet(tables)))


def save_grid(net: pp.pandapowerNet, path: Path) -> None:
    """Write the whole file or nothing: one that is there survives a full disk."""
    if path.suffix.lower() != ".json":
        raise InputError(f"{path} does not end in .json, and grids are written as pandapower JSON.")
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.write_text(to_text(net), encoding="utf-8")
            draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None


def _stock_networks() -> dict[str, Callable[[], object]]:
    return {
        name: function
        for name, function in inspect.getmembers(pandapower.networks, inspect.isfunction)
        if function.__module__.startswith("pandapower.networks")
        and all(
            p.default is not p.empty or p.kind in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
            for p in inspect.signature(function).parameters.values()
        )
    }


@contextmanager
def _quietly() -> Iterator[None]:
    """Without pandapower's advice on numba and on its own stock files."""
    logger = logging.getLogger("pandapower")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
