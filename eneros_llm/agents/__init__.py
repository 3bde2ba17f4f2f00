"""`Agent`, its context and outcome, and the domain agents."""

from eneros_llm.agents.base import Agent, AgentContext, proposer_of
from eneros_llm.agents.coordination import CoordinationAgent
from eneros_llm.agents.emergency import EmergencyAgent
from eneros_llm.agents.maintenance import MaintenanceAgent
from eneros_llm.agents.optimal import OptimalAgent
from eneros_llm.agents.outcome import Outcome
from eneros_llm.agents.reasoning import NOTES, ReasoningAgent, Triage, latest_notes

__all__ = [
    "NOTES",
    "Agent",
    "AgentContext",
    "CoordinationAgent",
    "EmergencyAgent",
    "MaintenanceAgent",
    "OptimalAgent",
    "Outcome",
    "ReasoningAgent",
    "Triage",
    "latest_notes",
    "proposer_of",
]
