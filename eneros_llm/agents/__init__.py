"""`Agent`, its context and outcome, and the domain agents."""

from eneros_llm.agents.base import Agent, name_of, proposer_of, subscriptions_of
from eneros_llm.agents.builtin.coordination import CoordinationAgent
from eneros_llm.agents.builtin.dispatch import DispatchAgent
from eneros_llm.agents.builtin.emergency import EmergencyAgent
from eneros_llm.agents.builtin.forecast import ForecastAgent
from eneros_llm.agents.builtin.maintenance import MaintenanceAgent
from eneros_llm.agents.builtin.optimal import OptimalAgent
from eneros_llm.agents.builtin.trading import TradingAgent
from eneros_llm.agents.context import AgentContext, AgentServices, StepInfo
from eneros_llm.agents.outcome import Outcome
from eneros_llm.agents.reasoning import NOTES_KEY, ReasoningAgent, Triage, latest_notes
from eneros_llm.agents.roster import Roster

__all__ = [
    "NOTES_KEY",
    "Agent",
    "AgentContext",
    "AgentServices",
    "CoordinationAgent",
    "DispatchAgent",
    "EmergencyAgent",
    "ForecastAgent",
    "MaintenanceAgent",
    "OptimalAgent",
    "Outcome",
    "ReasoningAgent",
    "Roster",
    "StepInfo",
    "TradingAgent",
    "Triage",
    "latest_notes",
    "name_of",
    "proposer_of",
    "subscriptions_of",
]
