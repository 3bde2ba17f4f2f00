"""The agent that tells the others what load and renewable power to expect."""

from collections.abc import Callable
from typing import NamedTuple, Self, Unpack

from eneros_llm.agents.base import Agent, AgentOptions
from eneros_llm.agents.context import AgentContext
from eneros_llm.agents.outcome import Outcome
from eneros_llm.concurrency import on_worker
from eneros_llm.domain import InputError, LoadForecastUpdated, RenewableForecastUpdated, checked
from eneros_llm.grid import Snapshot
from eneros_llm.i18n import Text, joined
from eneros_llm.planning.assets.outlook import load_mw, renewable_mw
from eneros_llm.tools.builtin.scheduling.forecasts import flat_forecast

_HORIZON_HOURS = 24


class _Subject(NamedTuple):
    name: str
    event: type[LoadForecastUpdated | RenewableForecastUpdated]
    present_mw: Callable[[Snapshot], float]


_LOAD = _Subject("load", LoadForecastUpdated, load_mw)
_RENEWABLE = _Subject("renewable", RenewableForecastUpdated, renewable_mw)


class ForecastAgent(Agent):
    """The agent that publishes the next day's load and renewable power, every hour."""

    priority = 30
    interval = 3600.0
    role = Text("Forecasts load, solar and wind power for the coming hours and days.")
    tools = ("forecast_load", "forecast_renewable")
    _subjects: tuple[_Subject, ...] = (_LOAD, _RENEWABLE)

    @classmethod
    @checked
    def load(cls, name: str = "load_forecast", **options: Unpack[AgentOptions]) -> Self:
        """Make an agent that forecasts only the load."""
        return cls._only(_LOAD, name, options)

    @classmethod
    @checked
    def renewable(cls, name: str = "renewable_forecast", **options: Unpack[AgentOptions]) -> Self:
        """Make an agent that forecasts only solar and wind power."""
        return cls._only(_RENEWABLE, name, options)

    @classmethod
    def _only(cls, subject: _Subject, name: str, options: AgentOptions) -> Self:
        agent = cls(name, **options)
        vars(agent).update(_subjects=(subject,), role="", tools=())
        return agent

    async def step(self, ctx: AgentContext) -> Outcome:
        """Publish the next day's forecast, or present values where none can be made."""
        outcomes = {each.name: await _publish(ctx, each) for each in self._subjects}
        return Outcome(
            summary=joined((outcome.summary for outcome in outcomes.values()), "\n"),
            report={name: outcome.report for name, outcome in outcomes.items()},
        )


async def _publish(ctx: AgentContext, subject: _Subject) -> Outcome:
    try:
        made = await ctx.acall(f"forecast_{subject.name}", horizon_hours=_HORIZON_HOURS)
        summary, points, confidence, unit = made.summary, made.points, made.confidence, made.unit
    except InputError as error:
        summary, points, confidence = str(error), (), 0
    if not points:
        p_mw, unit = await on_worker(lambda: subject.present_mw(ctx.snapshot)), "MW"
        points = flat_forecast(ctx, p_mw, _HORIZON_HOURS)
        note = Text("Meanwhile the present {mw:.3f} MW stands, with no interval.", mw=p_mw)
        summary += " " + note
    await ctx.bus.publish(subject.event(points=points, confidence=confidence))
    peak = max(points, key=lambda point: point.value)
    report = {"confidence": confidence, "unit": unit, "peak": peak.model_dump(mode="json")}
    return Outcome(summary=summary, report=report)
