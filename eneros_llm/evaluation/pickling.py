"""Pickles teams and tasks for a worker process, and digests them to know them again."""

import hashlib
import inspect
import io
import marshal
import pickle
import pkgutil
import sys
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
from langchain_core.language_models import BaseChatModel
from pydantic import SecretStr

from eneros_llm.config import Settings
from eneros_llm.domain import InputError, cause_of, is_library_file

_PACKAGE = Path(__file__).parents[1]
_Cached: Any = type(cache(len))


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, BaseChatModel):  # its client holds locks, so it is made anew
            fields = type(value).model_fields
            given = (name for name in sorted(value.model_fields_set) if name in fields)
            own = {name: getattr(value, name) for name in given if not fields[name].exclude}
            return _construct, (type(value), own)
        if isinstance(value, CodeType):  # cloudpickle would drop its file, which an error names
            return marshal.loads, (marshal.dumps(value),)
        if type(value) is object and (place := _sentinels().get(id(value))):
            return pkgutil.resolve_name, (place,)
        if isinstance(value, _Cached) and not _is_library(value.__module__):
            return _cached, (value.__wrapped__, value.cache_parameters())
        if isinstance(value, FunctionType | type) and not _is_importable(value.__module__):
            cloudpickle.register_pickle_by_value(sys.modules[value.__module__])
        return super().reducer_override(value)


def _sentinels() -> dict[int, str]:
    """Finds the bare objects that LangGraph compares by identity, of which a copy would not do."""
    modules = (
        (n, m) for n, m in [*sys.modules.items()] if n.startswith(("langgraph", "langchain"))
    )
    return {id(v): f"{n}:{k}" for n, m in modules for k, v in vars(m).items() if type(v) is object}


def _cached(function: Any, options: dict[str, Any]) -> Any:
    return lru_cache(**options)(function)


def _construct(kind: type, fields: dict[str, Any]) -> Any:
    return kind(**fields)


@cache
def _is_importable(module: str | None) -> bool:
    """Tells whether a new process would find a module. One that was run from a file is not."""
    if module not in sys.modules or module == "__main__":  # cloudpickle sees to these
        return True
    return any(finder.find_spec(module.partition(".")[0], None) for finder in sys.meta_path)


def pickled(value: object, name: str) -> bytes:
    """Returns a team, a task or a model as bytes.

    Raises:
        InputError: It holds what cannot be sent to another process.
    """
    try:
        _Pickler(file := io.BytesIO()).dump(value)
    except Exception as error:  # an object's own __reduce__ may raise anything
        raise InputError(
            "{name} cannot be sent to a worker process: {cause}. Make it inside a function that "
            "takes the site, and that refers to no open site, file or client.",
            name=name,
            cause=cause_of(error),
        ) from None
    return file.getvalue()


class _Digester(_Pickler):
    """Pickles the same program to the same bytes. A user's code counts by its text."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self._seen: dict[int, object] = {}

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, set | frozenset):
            return repr(sorted(map(repr, value)))
        if isinstance(value, SecretStr):
            return "secret"
        if isinstance(value, ModuleType):
            return value.__name__, _is_library(value.__name__) or _source(value)
        if not isinstance(value, FunctionType | type):
            return None
        name = value.__qualname__
        if id(value) in self._seen:
            return name
        self._seen[id(value)] = value
        if _is_library(value.__module__):
            return name
        if isinstance(value, type):
            plain = FunctionType, str, int, float, tuple, list
            own = {k: v for k, v in vars(value).items() if isinstance(v, plain) and k[0] != "_"}
            return name, _source(value), value.__bases__, own
        used = inspect.getclosurevars(value)
        found = {key: used.globals[key] for key in sorted(used.globals)}  # Python 3.14 has no order
        return name, _source(value), value.__defaults__, used.nonlocals, found


def _is_library(module: str | None) -> bool:
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    return module != "__main__" and (file is None or is_library_file(file))


def _source(value: Any) -> str:
    with suppress(OSError, TypeError):
        return inspect.getsource(value)
    code = getattr(value, "__code__", None)  # it was typed at a prompt
    plain = [each for each in code.co_consts if not inspect.iscode(each)] if code else ()
    return repr(code and (code.co_code, code.co_names, plain))


def digest(*values: object) -> str:
    """Returns a key that changes with the values, and with the user's code among them."""
    try:
        _Digester(file := io.BytesIO()).dump(values)
    except (pickle.PicklingError, TypeError, ValueError, RecursionError):
        return hashlib.sha256(cloudpickle.dumps(values)).hexdigest()[:24]
    return hashlib.sha256(file.getvalue()).hexdigest()[:24]


def site_digest(settings: Settings, home: Path) -> str:
    """Returns a key of a site's settings, code and data, and of the framework's own code."""
    site = settings.site
    listed = (home / name for name in (*site.tools, *site.rules, *site.workflows, *site.agents))
    code = [path.read_bytes() for path in listed if path.is_file()]
    series = (path for _, path in settings.data if isinstance(path, Path) and path.is_file())
    code += (hashlib.sha256(path.read_bytes()).digest() for path in series)
    of_one_process = {"site": {"grid", "state"}, "cluster": True, "data": {"folder"}}
    return digest(settings.model_dump_json(exclude=of_one_process), code, _package_digest())  # type: ignore[arg-type]


@cache
def _package_digest() -> str:
    sources = (path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()
