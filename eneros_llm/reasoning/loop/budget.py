"""The middleware that holds each call of the model to the agent's budget and the site's quota."""

from dataclasses import dataclass
from typing import Any, cast

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelResponse
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage

from eneros_llm.domain import EnerosError
from eneros_llm.reasoning.loop.prompt import Handler, Request
from eneros_llm.reasoning.loop.turn import AgentTurn
from eneros_llm.reasoning.models.source import ChatModel, bind_each


class BudgetMiddleware(AgentMiddleware[AgentState[Any], AgentTurn]):
    """Counts and times each call. It is the innermost, so a user's retries are counted too."""

    async def awrap_model_call(self, request: Request, handler: Handler) -> ModelResponse[Any]:
        turn, model = request.runtime.context, request.model
        if not isinstance(model, BaseChatModel):
            request = request.override(model=cast(BaseChatModel, _Bindable(model)))

        prompt = [*filter(None, [request.system_message]), *request.messages]

        async def ask() -> AIMessage:
            return cast(AIMessage, (await handler(request)).result[0])

        try:
            reply = await turn.reasoner.call(ask, prompt)
        except EnerosError as error:
            turn.failure = error
            raise
        turn.failure = None
        return ModelResponse([reply])


@dataclass(frozen=True)
class _Bindable:
    """Lets `create_agent` bind a model that is under `with_retry` or `with_fallbacks`."""

    model: ChatModel

    def bind_tools(self, tools: Any, **options: Any) -> ChatModel:
        return bind_each(self.model, lambda each: each.bind_tools(tools, **options))

    def bind(self, **options: Any) -> ChatModel:
        return bind_each(self.model, lambda each: each.bind(**options))
