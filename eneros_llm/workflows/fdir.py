"""Fault detection, isolation and restoration."""

from pydantic import BaseModel

from eneros_llm.agents import CoordinationAgent, EmergencyAgent, MaintenanceAgent, OptimalAgent
from eneros_llm.orchestration import Branch, Condition, Workflow


class NoParameters(BaseModel):
    """An empty input: the fault and the stuck switches go to the plant, and not to the agents."""


def fdir() -> Workflow:
    emergency = EmergencyAgent()
    return (
        Workflow("fdir", inputs=NoParameters)
        .step("detect", emergency, read_only=True)
        .step("isolate", "isolate_fault", by=emergency)
        .branch(
            Condition.on("isolate.success"),
            Branch.then("restore", emergency.restore).then("verify", OptimalAgent().verify),
        )
        .branch(
            Condition.on("isolate.failed", "restore.failed", "verify.failed"),
            Branch.then("escalate", CoordinationAgent(), read_only=True).then(
                "manual", MaintenanceAgent()
            ),
        )
    )
