"""Says in the user's terms why a call of a model has failed."""

from eneros_llm.config import ModelSettings
from eneros_llm.domain import ModelError
from eneros_llm.i18n import Text
from eneros_llm.reasoning.models.providers import first_line

_HINTS = {
    401: Text("Check the API key. A base_url is sent only the one that [llm] api_key_env names"),
    403: Text("Check that the API key may use this model"),
    404: Text("Check [llm] model and base_url"),
    429: Text("It is limiting the rate of requests; wait, then ask again"),
}


def explain_failure(error: Exception, name: str, settings: ModelSettings) -> ModelError:
    """Returns the error for what a provider's client has raised."""
    if isinstance(error, NotImplementedError):
        return ModelError("{name} cannot call tools. Choose a model that can.", name=name)
    return ModelError(
        "{name} failed: {error}. {mend}.",
        name=name,
        error=first_line(error),
        mend=_hint(error, settings.base_url),
    )


def _hint(error: Exception, url: str | None) -> Text:
    if mend := _HINTS.get(getattr(error, "status_code", 0)):
        return mend
    if url:
        return Text("Check that the server at {url} is up", url=url)
    return Text("Check that its server is up")
