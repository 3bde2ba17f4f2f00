"""What holds for a file of any format. Each format's own limits are tested beside it."""

import json
import os
import pickle

import pytest

from eneros_llm import EnerosError
from eneros_llm.grid import load_grid
from eneros_llm.grid.io.files import MAX_FILE_BYTES
from eneros_llm.grid.io.formats import READERS

from inputs.samples import ring_file, written


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("suffix", [".p", ".PKL", *READERS])
def test_a_pickle_is_never_run_whatever_it_is_called(tmp_path, suffix):
    path = written(tmp_path / f"grid{suffix}", pickle.dumps(MakesAFolder(tmp_path / "made")))
    with pytest.raises(
        EnerosError, match="a pickle" if "p" in suffix[:2].lower() else "Cannot read"
    ):
        load_grid(path)
    assert not (tmp_path / "made").exists()


def with_tables(path, **tables):
    document = json.loads(ring_file(".json"))
    for name, table in tables.items():
        old = document["_object"].get(name)
        document["_object"][name] = old | table if isinstance(old, dict) else table
    return written(path, json.dumps(document))


def test_json_cannot_have_a_function_called(tmp_path):
    call = {"_module": "os", "_class": "mkdir", "_object": str(tmp_path / "made")}
    with pytest.raises(EnerosError, match=r"under std_types, it asks for .*'os\.mkdir'"):
        load_grid(with_tables(tmp_path / "grid.json", std_types={"line": [[call]]}))
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"bus": {"engine": "pyarrow"}}, "asks for the Python object"),
        ({"name": json.loads("[" * 40 + "]" * 40)}, "nested more than 32 deep"),
        (
            {"load": {"_object": '{"columns": ["name", "bus"], "index": [4], "data": [[1]]}'}},
            "under load, row 4 does not fit the 2 columns",
        ),
    ],
)
def test_json_holds_only_plain_tables(tmp_path, tables, message):
    with pytest.raises(EnerosError, match=message):
        load_grid(with_tables(tmp_path / "grid.json", **tables))


@pytest.mark.parametrize(
    ("suffix", "mib"), [(".json", 512), (".xlsx", 512), (".mat", 512), (".m", 128), (".uct", 64)]
)
def test_a_file_above_the_stated_size_is_refused_unread(tmp_path, suffix, mib):
    os.truncate(path := written(tmp_path / f"grid{suffix}", ""), MAX_FILE_BYTES + 1)
    with pytest.raises(EnerosError, match=f"larger than {mib} MiB"):
        load_grid(path)


def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(path := tmp_path / "grid.json")
    with pytest.raises(EnerosError, match="not a file"):
        load_grid(path)
