"""Loads a Hugging Face model. It announces a download, and explains a failure."""

import json
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

from eneros_llm.domain import ModelError
from eneros_llm.i18n import Text, render, term, terminal_language

T = TypeVar("T")

_WEIGHTS = "model.safetensors"
_SHARDS = f"{_WEIGHTS}.index.json"


def is_local(name: str) -> bool:
    """Tells whether the model is a folder, or its weights and tokenizer have been downloaded."""
    from huggingface_hub import try_to_load_from_cache

    def cached(file: str) -> str | None:
        path = try_to_load_from_cache(name, file)
        return path if isinstance(path, str) else None

    if Path(name).is_dir():
        return True
    try:
        if index := cached(_SHARDS):
            shards = set(json.loads(Path(index).read_bytes())["weight_map"].values())
            return all(map(cached, shards))
        return bool(cached(_WEIGHTS) and cached("tokenizer_config.json"))
    except ValueError:  # not a name that the hub could have
        return False


def require_torch() -> None:
    """Raises a ModelError in an environment that `make demo` has set up without PyTorch."""
    if not all(map(find_spec, ("torch", "transformers", "sentence_transformers"))):
        raise ModelError(
            "Memory and local models need PyTorch and sentence-transformers, which are not both "
            "installed. In the checkout, run `make install` or `pip install .`."
        )


def load_or_download(name: str, setting: str, load: Callable[[bool], T]) -> T:
    """Calls `load`, telling it whether to keep off the network. `setting` is named in errors."""
    require_torch()
    from huggingface_hub import constants
    from transformers.utils import logging

    # Or the hub's client asks the hub what to report of this process, even for a cached model.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    local = is_local(name)
    (logging.disable_progress_bar if local else logging.enable_progress_bar)()
    try:
        if not local:
            note = Text(
                "Downloading {name} ({size}). This happens once.",
                name=name,
                size=_download_size(name),
            )
            print(render(note, terminal_language.get()), file=sys.stderr)
        elif not Path(name).is_dir():
            # Small files come last, and a download may have been cut off or be another process's.
            with suppress(Exception):
                return load(True)
        return load(Path(name).is_dir())
    except Exception as error:  # the hub, the disk and the model's files fail in many ways
        cause = str(error).strip().split("\n")[0].rstrip(".")
        raise ModelError(
            "Cannot {get} the model {name}: {cause:.300}. Check the name, the connection and "
            "the disk, or set {setting} to a local folder.",
            get=term("verb", "load") if local else term("verb", "download"),
            name=name,
            cause=cause,
            setting=setting,
        ) from error


def _download_size(name: str) -> str:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.errors import HfHubHTTPError

    try:
        try:
            size = get_hf_file_metadata(hf_hub_url(name, _WEIGHTS)).size or 0
        except HfHubHTTPError:
            index = json.loads(Path(hf_hub_download(name, _SHARDS)).read_bytes())
            size = index["metadata"]["total_size"]
    except (OSError, ValueError, KeyError):  # the download that follows says what is wrong
        return Text("size unknown")
    return f"{size / 1e9:.1f} GB"
