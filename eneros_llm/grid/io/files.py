"""Bounded reading and all-or-nothing writing, for files that cannot be trusted."""

import io
import os
import re
import stat
import tempfile
import traceback
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from eneros_llm.concurrency.quiet import quietly
from eneros_llm.domain import InputError

MAX_FILE_BYTES = 512 << 20
MAX_UNPACKED_BYTES = 1 << 30
MAX_MEMBERS = 1000
MAX_NESTING = 32

WESTERN = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
WESTERN_OR_CHINESE = (*WESTERN, "gb18030")

_CHINESE_WORD = re.compile(r"[一-龥]{2}|(?<![A-Za-z])[一-龥](?![A-Za-z])")
_CONVERTING = re.compile(r"_?convert_(?!to_)(\w+?)(_cim16)?")
"""How pandapower names the function that converts one kind of equipment."""


def read_bytes(path: Path, most: int = MAX_FILE_BYTES) -> bytes:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise InputError("it is not a file. Check the path")
    if status.st_size > most:
        raise InputError(f"it is larger than {most >> 20} MiB. Leave out what is not needed")
    if not status.st_size:
        raise InputError("it is empty. Save it again")
    return path.read_bytes()


def decoded(data: bytes, encodings: tuple[str, ...] = WESTERN_OR_CHINESE) -> str:
    """The text, with every kind of line end as a newline."""
    import chardet

    encoding = chardet.detect(data, max_bytes=len(data), include_encodings=encodings)["encoding"]
    if not encoding:
        raise InputError("it is not text. Save it again as UTF-8")
    if "gb18030" in encodings and "1252" in encoding and _is_chinese(data):
        encoding = "gb18030"
    return io.TextIOWrapper(io.BytesIO(data), encoding, "replace").read()


def _is_chinese(data: bytes) -> bool:
    """For text with too few words for statistics. Two accented letters in a row can be a valid
    character, as in "Größe", but they stand inside a Latin word."""
    try:
        return bool(_CHINESE_WORD.search(data.decode("gb2312")))
    except UnicodeDecodeError:
        return False


class ReadBudget:
    """What may still be unpacked from one file, with all the archives inside it."""

    def __init__(self) -> None:
        self._bytes, self._members = MAX_UNPACKED_BYTES, MAX_MEMBERS

    def take(self, size: int, members: int = 0) -> None:
        self._bytes, self._members = self._bytes - size, self._members - members
        if self._bytes < 0 or self._members < 0:
            raise InputError(
                f"it unpacks to more than {MAX_UNPACKED_BYTES >> 20} MiB or {MAX_MEMBERS} files. "
                "Leave out what is not needed"
            )

    def admit(self, archive: zipfile.ZipFile) -> None:
        members = archive.infolist()
        # zipfile stops at a member's declared size, but only bounds each step of a deflated one.
        if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members):
            raise InputError("it is packed with an unusual method. Pack it again as a plain zip")
        self.take(sum(member.file_size for member in members), len(members))


@contextmanager
def reading(what: str, path: object, mend: str) -> Iterator[None]:
    """Turns every failure into an InputError that names the file. `mend` is for damage."""
    try:
        with quietly():
            yield
        return
    except InputError as error:
        cause = str(error).rstrip(".")
    except OSError as error:
        cause = f"{error.strerror}. Check the path" if error.strerror else f"{error}. {mend}"
    except Exception as error:  # other people's parsers fail in many ways on a damaged file
        cause = f"it is damaged or incomplete ({type(error).__name__}: {error!s:.200}). {mend}"
    raise InputError(f"Cannot read {what} {path!s:.300}: {cause}.")


@contextmanager
def converting(format: str) -> Iterator[None]:
    """For a file that has passed its checks, so that a failure is the converter's own."""
    try:
        yield
    except Exception as error:  # pandapower's converters have no error of their own
        steps = [frame.name for frame in traceback.extract_tb(error.__traceback__)]
        parts = [found[1] for step in steps if (found := _CONVERTING.fullmatch(step))]
        part = f"its {parts[-1].replace('_', ' ')}" if parts else "it"
        raise InputError(
            f"it is well formed, but pandapower's {format} converter fails on {part} "
            f"({type(error).__name__}: {error!s:.200}). Look there for a blank value, or export "
            "the case without that equipment or in another format"
        ) from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that becomes `path` once it is whole: a file that is there survives a full disk."""
    try:
        if path.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder. Name a file.")
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            yield (draft := Path(folder, path.name))
            with draft.open("rb+") as written:
                os.fsync(written)  # or a power cut could leave the new name on an empty file
            draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None
