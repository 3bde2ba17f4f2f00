"""Solves a problem: HiGHS makes the yes-or-no choices, and the outputs then follow exactly."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from eneros_llm.concurrency import abandonment_check, no_heartbeat, preemption_point
from eneros_llm.concurrency.quiet import quietly
from eneros_llm.config.power import DispatchSettings
from eneros_llm.grid import Floats
from eneros_llm.i18n import Text
from eneros_llm.planning.scheduling.model.equations import constraints
from eneros_llm.planning.scheduling.model.objectives import first_tangents, net_cost, unmet
from eneros_llm.planning.scheduling.model.problem import Miss, NoScheduleError, Problem, Schedule
from eneros_llm.planning.scheduling.model.variables import Expression, Variables
from eneros_llm.planning.solvers import in_solver, run_highs

_ROUNDS = 5
_FEW_CHOICES = 200
_FINE_GAP_PERCENT = 1e-3
_NOISE_MW = 1e-6
_LEEWAY_MW = 1e-5
"""The room beyond the least that must be missed, without which prices are degenerate."""
_HAS_A_SOLUTION = 2
_UNBOUNDED = Text("a unit with no limit could earn without end. Give it a min_p_mw and a max_p_mw")


class _InfeasibleError(NoScheduleError):
    pass


class _Solution(NamedTuple):
    schedule: Schedule
    cost: float
    charging: Floats | None
    burns_energy: bool


def solve(problem: Problem, settings: DispatchSettings) -> Schedule:
    """Finds the cheapest schedule or, if none meets all needs, the cheapest that misses least."""
    search = _ScheduleSearch(problem, settings, {}, monotonic() + settings.time_limit_secs)
    try:
        return search.cheapest()
    except _InfeasibleError:
        return replace(search, missed=search.least_missed()).cheapest()


def search_until_abandoned(program: cp.Problem, options: dict[str, float]) -> None:
    """Solves a mixed program. cvxpy gives out its HiGHS only after a run, so that gets no time."""
    data, chain, inverse = program.get_problem_data(cp.HIGHS, canon_backend=cp.SCIPY_CANON_BACKEND)
    loaded: dict[str, Any] = {}
    chain.solver.solve_via_data(data, False, False, options | {"time_limit": 0.0}, loaded)
    highs = loaded[cp.HIGHS][0]
    highs.clearSolver()
    highs.setOptionValue("time_limit", options["time_limit"])
    run_highs(highs)
    results = {
        "solution": highs.getSolution(),
        "info": highs.getInfo(),
        "model_status": highs.getModelStatus().name,
        "run_time": highs.getRunTime(),
        "dual_ray": (None, False, np.zeros(highs.getNumRow())),
    }
    program.unpack_results(results, chain, inverse)


@dataclass(frozen=True)
class _ScheduleSearch:
    problem: Problem
    settings: DispatchSettings
    missed: Mapping[Miss, Floats]
    deadline: float

    @property
    def _gap(self) -> float:
        problem, percent = self.problem, self.settings.gap_percent
        choices = (len(problem.cycling) + len(problem.stores)) * len(problem.hours)
        return (min(percent, _FINE_GAP_PERCENT) if choices <= _FEW_CHOICES else percent) / 100

    @property
    def _has_squares(self) -> bool:
        return any(curve.square for curve in self.problem.curves)

    def least_missed(self) -> dict[Miss, Floats]:
        x = Variables(self.problem, whole=True)
        rules = [rule for named in constraints(x).values() for rule in named]
        self._run(unmet(x), rules, (self.deadline - monotonic()) / 2, gap=1e-6)
        return {what: np.where(v.value > _NOISE_MW, v.value, 0) for what, v in x.missed.items()}

    def cheapest(self) -> Schedule:
        problem, touching = self.problem, first_tangents(self.problem)
        if not problem.cycling:
            found = self._solve(Variables(problem))
            if not found.burns_energy:
                return found.schedule
            touching.append(found.schedule.p_mw)
        best, bound, timed_out = None, -np.inf, False
        for _ in range(_ROUNDS):
            try:
                rough = self._solve(Variables(problem, whole=True), touching)
            except NoScheduleError:
                if not best:
                    raise
                break
            found = self._polish(rough)
            best = found if not best or found.cost < best.cost else best
            bound = max(bound, rough.cost if rough.schedule.bound is None else rough.schedule.bound)
            close = best.cost - bound <= abs(best.cost) * self._gap + 1e-6
            timed_out = not close and monotonic() > self.deadline
            if close or timed_out or not self._has_squares:
                break
            touching.append(found.schedule.p_mw)
        assert best
        known = float(bound) if np.isfinite(bound) else None
        return replace(best.schedule, bound=known, timed_out=timed_out)

    def _polish(self, rough: _Solution) -> _Solution:
        fixed = Variables(self.problem, on=rough.schedule.on, charging=rough.charging)
        try:
            return self._solve(fixed)
        except NoScheduleError:  # it held only within the search's tolerance
            return rough

    def _solve(self, x: Variables, touching: Sequence[Floats] | None = None) -> _Solution:
        named, (cost, rules) = constraints(x), net_cost(x, touching)
        rules += [rule for each in named.values() for rule in each]
        for what, missed in x.missed.items():
            least = self.missed.get(what, np.zeros(missed.shape))
            leeway = _LEEWAY_MW * (least > 0) if "reserve" in what else 0
            rules.append(missed == least + leeway)
        secs = self.settings.time_limit_secs if touching is None else self.deadline - monotonic()
        value, bound = self._run(cost, rules, secs, self._gap / (2 if self._has_squares else 1))
        on = np.round(_value(x.on))
        low, high = (np.where(on, mw, 0) for mw in (self.problem.low_mw, self.problem.high_mw))
        p_mw = np.clip(np.round(x.p.value, 7), low, high) + 0.0
        has_prices = self.problem.balance and touching is None
        prices = named["power_balance"][0].dual_value if has_prices else None
        schedule = Schedule(p_mw, on, self.missed, prices, bound)
        if not x.stored:
            return _Solution(schedule, value, None, False)
        burnt = np.fmin(x.charge.value, x.discharge.value) * (x.of_stores("efficiency") < 1)
        return _Solution(schedule, value, np.round(_value(x.charging)), burnt.max() > _NOISE_MW)

    def _run(
        self, cost: Expression, rules: list[Any], secs: float, gap: float
    ) -> tuple[float, float | None]:
        """Runs the solver, and returns the cost and, after a search, the bound on it."""
        preemption_point()
        program = cp.Problem(cp.Minimize(cost), rules)
        is_linear, is_search = program.objective.expr.is_pwl(), program.is_mixed_integer()
        options = {"time_limit": max(secs, self.settings.time_limit_secs / 4)}
        options |= {"mip_rel_gap": gap} if is_search else {}
        try:
            with no_heartbeat(), quietly(), in_solver():
                if is_linear and is_search and abandonment_check():
                    search_until_abandoned(program, options)
                else:
                    solver = cp.HIGHS if is_linear else cp.CLARABEL
                    program.solve(solver, canon_backend=cp.SCIPY_CANON_BACKEND, **options)
        except (cp.SolverError, ValueError) as error:
            raise NoScheduleError("the solver failed ({error!s:.200})", error=error) from None
        stats = program.solver_stats.extra_stats
        has_incumbent = is_search and getattr(stats, "primal_solution_status", 0) == _HAS_A_SOLUTION
        self._require_solved(program.status, has_incumbent)
        value = float(program.value)
        bound = value - stats.objective_function_value + stats.mip_dual_bound if is_search else None
        return value, bound

    def _require_solved(self, status: str, has_incumbent: bool) -> None:
        if status in (cp.UNBOUNDED, cp.UNBOUNDED_INACCURATE):
            raise NoScheduleError(_UNBOUNDED)
        if status == "infeasible_or_unbounded":
            raise _InfeasibleError(_UNBOUNDED)
        if status in (cp.INFEASIBLE, cp.INFEASIBLE_INACCURATE):
            raise _InfeasibleError(
                "the units' ranges, ramps and stored energy contradict each other"
            )
        if status == cp.USER_LIMIT and not has_incumbent:
            raise NoScheduleError(
                "the solver found none in {secs:g} s. Raise [dispatch] time_limit_secs",
                secs=self.settings.time_limit_secs,
            )
        if status not in cp.settings.SOLUTION_PRESENT:
            raise NoScheduleError(
                "the solver failed ({status}). Check the costs and the limits", status=status
            )


def _value(expression: Expression) -> Floats:
    return np.asarray(getattr(expression, "value", expression), float)
