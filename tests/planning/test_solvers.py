"""A solver's search ends when nobody waits for it."""

import asyncio
import subprocess
import sys
import threading
from functools import partial

import cvxpy as cp
import numpy as np
import pytest
from scipy.sparse import csr_array

from eneros_llm.concurrency import Turn, Workers, context_value, current_turn, on_worker
from eneros_llm.domain import Proposer
from eneros_llm.planning.remedies import binary_program
from eneros_llm.planning.scheduling.model.solving import search_until_abandoned

from actors import until

SOLVER = Proposer(name="solver", authority="operator")
WEIGHTS = np.random.default_rng(0).integers(0, 100, (6, 50)).astype(float)
HALVES = WEIGHTS.sum(axis=1) // 2
"""Splitting each row of weights evenly is a search that takes HiGHS hours."""


def schedule():
    taken = cp.Variable(50, boolean=True)
    program = cp.Problem(cp.Minimize(cp.sum(taken)), [WEIGHTS @ taken == HALVES])
    search_until_abandoned(program, {"time_limit": 20.0})


def remedy():
    both_ways = csr_array(np.vstack([WEIGHTS, -WEIGHTS]))
    binary_program.minimise(np.ones(50), both_ways, np.concatenate([HALVES, -HALVES]), 50)


def as_a_job(function):
    with context_value(current_turn, Turn(SOLVER, 0, Workers(1))):
        return asyncio.create_task(on_worker(function))


@pytest.mark.parametrize("search", [schedule, remedy])
async def test_an_abandoned_search_ends_long_before_its_time_limit(search, monkeypatch):
    monkeypatch.setitem(binary_program._OPTIONS, "mip_max_nodes", 2**30)
    job = as_a_job(search)
    await asyncio.sleep(0.5)
    assert job.cancel()
    await until(lambda: all(each.name != "eneros-solver" for each in threading.enumerate()), 5)


def test_python_waits_at_its_exit_for_a_thread_that_is_in_a_solver():
    script = """
import threading, time
from eneros_llm.planning.solvers import in_solver
def solve():
    with in_solver():
        begun.set()
        time.sleep(1.5)
        print("returned", flush=True)
begun = threading.Event()
threading.Thread(target=solve, daemon=True).start()
begun.wait()
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "returned\n"


@pytest.mark.parametrize(("least", "status"), [(3, cp.OPTIMAL), (60, cp.INFEASIBLE)])
async def test_a_search_that_could_be_abandoned_ends_as_any_other(least, status):
    taken = cp.Variable(50, boolean=True)
    program = cp.Problem(cp.Minimize(WEIGHTS[0] @ taken + 7), [cp.sum(taken) >= least])
    await as_a_job(partial(search_until_abandoned, program, {"time_limit": 20.0}))
    found = program.status, program.value
    assert found == (status, program.solve(cp.HIGHS))
