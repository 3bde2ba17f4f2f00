"""A site's own procedures and cases, kept as text files."""

from pathlib import Path

from eneros_llm.domain import Case, InputError, validated


def read_folder(folder: Path) -> dict[str, Case]:
    """Reads a case from each .md or .txt file, by source. One in `procedures/` is a procedure."""
    if not folder.is_dir():
        raise InputError(
            "The memory folder {folder} does not exist. Make it, or unset it.", folder=folder
        )
    cases = {}
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() not in (".md", ".txt") or not path.is_file():
            continue
        name = path.relative_to(folder)
        try:
            text = path.read_text(encoding="utf-8-sig").strip()
        except (OSError, UnicodeDecodeError) as error:
            raise InputError(
                "Cannot read {path}: {error}. Save it as UTF-8 text.", path=path, error=error
            ) from None
        if text:
            kind = "procedure" if name.parts[0].lower() == "procedures" else "case"
            given = {"summary": text, "kind": kind, "source": f"file:{name.as_posix()}"}
            cases[given["source"]] = validated(Case, given, str(path))
    return cases
