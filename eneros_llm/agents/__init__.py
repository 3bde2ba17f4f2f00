"""`Agent`, its context and outcome, and the domain agents."""

from eneros_llm.agents.base import Agent, name_of, proposer_of, subscriptions_of
from eneros_llm.agents.builtin.coordination import CoordinationAgent
from eneros_llm.agents.builtin.dispatch import DispatchAgent
from eneros_llm.agents.builtin.emergency import EmergencyAgent
from eneros_llm.agents.builtin.forecast import ForecastAgent
from eneros_llm.agents.builtin.maintenance import MaintenanceAgent
from eneros_llm.agents.builtin.optimal import OptimalAgent
from eneros_llm.agents.builtin.trading import TradingAgent
from eneros_llm.agents.context import AgentContext, AgentServices, Specialist, StepInfo
from eneros_llm.agents.outcome import Outcome
from eneros_llm.agents.reasoning import (
    NO_LESSON_KEY,
    NOTES_KEY,
    ChatPlace,
    ReasoningAgent,
    Triage,
    all_notes,
    earlier_steps,
    latest_notes,
)
from eneros_llm.agents.roster import Roster
from eneros_llm.agents.seat import Seat, SeatRuns
from eneros_llm.agents.verdicts import VerdictStatus, describe_draft, describe_verdict

__all__ = [
    "NOTES_KEY",
    "NO_LESSON_KEY",
    "Agent",
    "AgentContext",
    "AgentServices",
    "ChatPlace",
    "CoordinationAgent",
    "DispatchAgent",
    "EmergencyAgent",
    "ForecastAgent",
    "MaintenanceAgent",
    "OptimalAgent",
    "Outcome",
    "ReasoningAgent",
    "Roster",
    "Seat",
    "SeatRuns",
    "Specialist",
    "StepInfo",
    "TradingAgent",
    "Triage",
    "VerdictStatus",
    "all_notes",
    "describe_draft",
    "describe_verdict",
    "earlier_steps",
    "latest_notes",
    "name_of",
    "proposer_of",
    "subscriptions_of",
]
