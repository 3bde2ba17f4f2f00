"""Serves the console's files. They hold nothing of any grid, so they need no token."""

from functools import cache
from pathlib import Path

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import JSONResponse

from eneros_llm.i18n import CATALOGUE, term

router = APIRouter(include_in_schema=False)

_FOLDER = Path(__file__).parents[1] / "console"
_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".json": "application/json",
    ".svg": "image/svg+xml",
}
"""The media types are listed, as `mimetypes` on Windows can call a script plain text."""
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


@cache
def _files() -> dict[str, Path]:
    found = (path for path in _FOLDER.rglob("*") if path.suffix in _TYPES)
    shared = {name: _FOLDER.parents[1] / "diagram" / name for name in ("looks.json", "palette.css")}
    return shared | {path.relative_to(_FOLDER).as_posix(): path for path in found}


@router.api_route("/", methods=["GET", "HEAD"])
def get_console() -> Response:
    """With no script to choose a language, the notice that one is needed stands in both."""
    notice = term("label", "The console needs JavaScript.")
    page = _files()["index.html"].read_text("utf-8")
    filled = page.replace("<noscript>", f"<noscript>{notice} {notice.zh}")
    return Response(filled, headers=_HEADERS, media_type="text/html")


@router.get("/console/{name:path}")
def get_console_file(name: str) -> Response:
    if name == "zh.json":  # the part of the catalogue that the page looks its own words up in
        terms = {context: CATALOGUE.in_context(context) for context in ("label", "status", "table")}
        return JSONResponse(terms, headers=_HEADERS)
    if not (path := _files().get(name)):
        raise HTTPException(404)
    return Response(path.read_bytes(), headers=_HEADERS, media_type=_TYPES[path.suffix])
