"""The way back to normal once a repair has been reported."""

from eneros_llm.agents import EmergencyAgent
from eneros_llm.orchestration import Workflow
from eneros_llm.workflows.fdir import NoParameters


def recover() -> Workflow:
    emergency = EmergencyAgent()
    return (
        Workflow("recover", inputs=NoParameters)
        .step("normalise", emergency.normalise)
        .step("restore", emergency.restore)
        .step("restart", emergency.restart)
        .step("pick_up", emergency.pick_up)
    )
