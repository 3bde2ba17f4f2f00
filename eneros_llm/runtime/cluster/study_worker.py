"""Lends a worker's spare time to the studies of other processes."""

import asyncio
from functools import partial

from eneros_llm.concurrency import Turn, Workers, current_turn, on_worker
from eneros_llm.config import SafetySettings
from eneros_llm.domain import Proposer
from eneros_llm.grid import Network
from eneros_llm.messaging import StudyQueue
from eneros_llm.tools.partition import PartSolver, compatibility_key

_BELOW_EVERY_AGENT = -1


async def serve_studies(
    queue: StudyQueue, network: Network, safety: SafetySettings, workers: Workers
) -> None:
    """Solves parts from the queue, below every agent's priority, until it is cancelled."""
    solver, name = PartSolver(network, safety), Proposer(name="studies", authority="observer")
    current_turn.set(Turn(name, _BELOW_EVERY_AGENT, workers))
    edition = await asyncio.to_thread(compatibility_key, network)
    await queue.serve(edition, lambda brief, part: on_worker(partial(solver.solve, brief, part)))
