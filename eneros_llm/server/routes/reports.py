"""The route that gives a run's report."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from eneros_llm.diagram.report import report_page
from eneros_llm.i18n import Language
from eneros_llm.server.access import Caller, Id, while_wanted
from eneros_llm.server.routes.views import CONSOLE_TAG

router = APIRouter()


@router.get("/runs/{id}/report", tags=[CONSOLE_TAG], response_class=HTMLResponse)
async def get_run_report(
    id: Id, caller: Caller, request: Request, language: Language = "en"
) -> HTMLResponse:
    """A run's report, as one HTML file to save."""

    def write() -> str:
        return report_page(caller.site, caller.internals.runs.result(id), language)

    page = await while_wanted(request, caller, "a run's report", write)
    return HTMLResponse(page, headers={"Content-Disposition": "attachment"})
