"""Turns a scaled group into changes of its members' powers."""

import numpy as np

from eneros_llm.domain import Change, InputError, Ref
from eneros_llm.grid import Snapshot, scaling_of
from eneros_llm.grid.query import select, table_of
from eneros_llm.planning.scenarios.cells import lifted_scaling
from eneros_llm.planning.scenarios.scenario import Group, Scaling
from eneros_llm.planning.scenarios.wording import describe_group


def members_of(grid: Snapshot, group: Group) -> list[Ref]:
    """Lists the members whose power can be set: those in service, apart from the slacks."""
    if not (matched := select(grid, group.table, group.where)):
        raise InputError(
            "Nothing on this grid matches {group}, so there is nothing to scale.",
            group=describe_group(grid, group),
        )
    members = [r for r in matched if grid.value(r, "in_service") and not grid.topology.is_slack(r)]
    if not members:
        raise InputError(
            "All that matches {group} is out of service or a slack, so there is nothing to scale.",
            group=describe_group(grid, group),
        )
    return members


def scaling_changes(grid: Snapshot, scaling: Scaling, now: Snapshot | None = None) -> list[Change]:
    """Returns the changes that scale a group, with each member's power factor kept.

    The members are those that match on `now`, which is `grid` itself unless it is given.
    """
    now = now or grid
    members = members_of(now, scaling)
    if (factor := scaling.factor) is None:
        targets = _targets_mw(grid, scaling, members)
        return [change for ref, mw in targets.items() for change in _set_power(grid, ref, mw)]
    if shed := now.shed.keys() - {*members}:  # a customer who is switched off still has a demand
        members += [ref for ref in select(now, scaling.table, scaling.where) if ref in shed]
    powers = [(ref, field) for ref in members for field in ("p_mw", "q_mvar")]
    powers = [(r, field) for r, field in powers if grid.value(r, field) and scaling_of(grid, r)]
    if not powers and factor > 1:
        raise InputError(
            "The power of {group} is 0 MW now, and so is any multiple of that. Give "
            "`share_of_installed` or `total_mw`.",
            group=describe_group(grid, scaling),
        )
    return [Change.of(ref, field, grid.value(ref, field) * factor) for ref, field in powers]


def _targets_mw(grid: Snapshot, scaling: Scaling, members: list[Ref]) -> dict[Ref, float]:
    """Returns the MW that each member is to have."""
    if (share := scaling.share_of_installed) is not None:
        return {ref: share * mw for ref, mw in _installed_mw(grid, scaling, members).items()}
    now = {ref: grid.value(ref, "p_mw", 0) * scaling_of(grid, ref) for ref in members}
    now_mw = sum(now.values())
    more_mw = scaling.add_mw if scaling.add_mw is not None else (scaling.total_mw or 0) - now_mw
    if now_mw + more_mw < -1e-9 and more_mw < 0 and scaling.table != "storage":
        raise InputError(
            "The power of {group} is {mw:.3f} MW now, so it cannot fall by {less:g} MW.",
            group=describe_group(grid, scaling),
            mw=now_mw,
            less=-more_mw,
        )
    weights = {ref: abs(mw) for ref, mw in now.items()}
    if not any(weights.values()):
        weights = {ref: abs(mw) for ref, mw in _installed_mw(grid, scaling, members).items()}
    if not any(weights.values()):
        weights = dict.fromkeys(members, 1)
    elif now_mw > 0:  # one factor for all, also where some members have the other sign
        weights = now
    whole = sum(weights.values())
    return {ref: now[ref] + more_mw * weights[ref] / whole for ref in members}


def _installed_mw(grid: Snapshot, group: Group, members: list[Ref]) -> dict[Ref, float]:
    table = table_of(grid, group.table)
    sizes = dict(zip(table["element"], np.nan_to_num(table["installed_mw"]).tolist(), strict=True))
    return {ref: sizes[ref] for ref in members}


def _set_power(grid: Snapshot, ref: Ref, mw: float) -> list[Change]:
    scaling, is_running = lifted_scaling(grid, ref), bool(scaling_of(grid, ref))
    if not (mw or is_running):
        return []
    p_mw, q_mvar = grid.value(ref, "p_mw"), grid.value(ref, "q_mvar")
    cells = {"p_mw": mw / scaling}
    if p_mw and q_mvar:
        cells["q_mvar"] = q_mvar * cells["p_mw"] / p_mw
    if not is_running:
        cells["scaling"] = scaling
    return [Change.of(ref, field, value) for field, value in cells.items()]
