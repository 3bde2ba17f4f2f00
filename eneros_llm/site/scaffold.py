"""Makes the folder of a new site."""

import json
import shutil
from pathlib import Path

from eneros_llm.domain import InputError, os_cause
from eneros_llm.grid import Network, Snapshot, is_grid_name, load_grid, require_represented, to_text
from eneros_llm.site.opening import log_findings

_STUDIO = ("fdir", "operations", "act", "chat")
_GRID_FILE = "grid.json"
_CONFIG = """\
[site]
grid = {grid}
state = ".eneros"
tools = []       # Python files whose @tool functions are registered
workflows = []   # Python files whose named workflows are registered
agents = []      # Python files whose agents `eneros up` runs

[safety]
approval = "risky"   # or "always"
"""
_ENTRY = '''\
"""Studio's entry for {name}."""

from pathlib import Path

from eneros_llm import Site

site = Site.open(Path(__file__).parents[1] / "eneros.toml")
graph = site.graph("{name}", checkpoints=False)
'''


def create_site(folder: Path, grid: str) -> list[str]:
    """Returns the files that it wrote. The grid is kept as it was read, so the folder can move."""
    folder = folder.expanduser()
    studio = {
        "dependencies": ["."],
        "graphs": {name: f"./graphs/{name}.py:graph" for name in _STUDIO},
        "env": {"LANGSMITH_TRACING": "false", "LANGGRAPH_NO_VERSION_CHECK": "true"},
    }
    files = {
        "eneros.toml": _CONFIG.format(grid=json.dumps(grid if is_grid_name(grid) else _GRID_FILE)),
        "langgraph.json": json.dumps(studio, indent=2) + "\n",
        **{f"graphs/{name}.py": _ENTRY.format(name=name) for name in _STUDIO},
    }
    try:
        own_grid = () if is_grid_name(grid) else (_GRID_FILE,)
        is_in_place = Path(grid).expanduser().resolve() == (folder / _GRID_FILE).resolve()
        for name in (*files, ".eneros", *(() if is_in_place else own_grid)):
            if (path := folder / name).exists():
                raise InputError("{path} is there already. Choose another folder.", path=path)
        network = Network(load_grid(grid))
        require_represented(network.filed)
        log_findings(Snapshot.of(network))
        if own_grid and not is_in_place:
            files[_GRID_FILE] = to_text(network.filed)
        if not (folder / ".gitignore").exists():
            files[".gitignore"] = ".eneros/\n.langgraph_api/\n__pycache__/\n"
        _write(folder, files)
    except OSError as error:
        raise InputError(
            "Cannot make {folder}: {why}. Choose another place.",
            folder=folder,
            why=os_cause(error),
        ) from None
    return list(files)


def _write(folder: Path, files: dict[str, str]) -> None:
    """Writes all of the files or none, so that the command can be given again."""
    is_new = not folder.exists()
    try:
        (folder / "graphs").mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
    except BaseException:
        if is_new:
            shutil.rmtree(folder, ignore_errors=True)
        for name in files if folder.is_dir() else ():
            (folder / name).unlink(missing_ok=True)
        raise
