"""One cycle of running the grid: forecast, dispatch, optimise, and then look around."""

from pydantic import BaseModel, Field, StrictBool

from eneros_llm.agents import (
    Agent,
    CoordinationAgent,
    DispatchAgent,
    ForecastAgent,
    MaintenanceAgent,
    OptimalAgent,
    TradingAgent,
)
from eneros_llm.config import Settings
from eneros_llm.orchestration import Branch, Condition, Dag, FlowBase, Pipeline, Workflow

_NAME = "operations"
Stages = list[list[Agent]]


class OperationsParameters(BaseModel):
    allow_shedding: StrictBool = Field(
        False, description="Ask to shed load if nothing else will do"
    )


def operations(settings: Settings) -> FlowBase:
    """Builds the workflow in the form that `default_orchestration` names."""
    trading = [TradingAgent()] if settings.data.prices else []
    stages: Stages = [
        [ForecastAgent.load(), ForecastAgent.renewable()],
        [DispatchAgent()],
        [OptimalAgent()],
        [MaintenanceAgent(), CoordinationAgent(), *trading],
    ]
    forms = {"pipeline": _pipeline, "dag": _dag, "workflow": _workflow}
    return forms[settings.agent.default_orchestration](stages)


def _pipeline(stages: Stages) -> FlowBase:
    flow = Pipeline(_NAME, inputs=OperationsParameters)
    for agents in stages:
        flow.stage(*agents)
    return flow


def _dag(stages: Stages) -> FlowBase:
    flow = Dag(_NAME, inputs=OperationsParameters)
    for earlier, agents in zip([[], *stages], stages, strict=False):
        for agent in agents:
            flow.node(agent.name, agent)
            for source in earlier:
                flow.edge(source.name, agent.name)
    return flow


def _workflow(stages: Stages) -> FlowBase:
    flow, coordination = Workflow(_NAME, inputs=OperationsParameters), CoordinationAgent()
    for agent in (agent for agents in stages for agent in agents):
        flow.step(agent.name, agent)
    flow.step("check", coordination.check_limits, read_only=True)
    escalation = Branch.then("escalate", coordination, read_only=True)
    return flow.branch(Condition.on("check.failed"), escalation)
