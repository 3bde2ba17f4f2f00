"""A tool of this site's own, listed in eneros.toml.

eneros tool feeder_headroom
"""

from typing import Annotated

from pydantic import BaseModel, Field

from eneros_llm import ToolContext, tool

MOST_GROWTH = 8.0


class Headroom(BaseModel):
    feeder: str
    load_mw: float
    spare_mw: float
    limited_by: str


class HeadroomReport(BaseModel):
    summary: str
    feeders: list[Headroom]


@tool(examples=["how much spare capacity does each feeder have", "各馈线还有多少裕度"])
def feeder_headroom(
    ctx: ToolContext, precision_mw: Annotated[float, Field(ge=0.001)] = 0.05
) -> HeadroomReport:
    """Find how far each feeder's load can grow, evenly, before another limit is broken."""
    grid = ctx.snapshot
    loads = grid.table("load").query("in_service")
    known = {(v.rule, v.element, v.index) for v in ctx.simulate([]).violations}

    def first_limit(scalings: dict[int, float], growth: float) -> str | None:
        flow = ctx.simulate(
            {"element": "load", "index": index, "field": "scaling", "value": scaling * growth}
            for index, scaling in scalings.items()
        )
        new = (v.message for v in flow.violations if (v.rule, v.element, v.index) not in known)
        return next(new, None) if flow.converged else "voltage collapse"

    found = []
    for feeder in grid.topology.feeders:
        own = loads[loads.bus.isin([n.index for n in feeder.nodes if n.element == "bus"])]
        load_mw = float((own.p_mw * own.scaling).sum())
        if load_mw <= 0:
            continue
        safe, unsafe, limit = 1.0, MOST_GROWTH, f"nothing up to {MOST_GROWTH:g} times the load"
        while (unsafe - safe) * load_mw > precision_mw:
            growth = (safe + unsafe) / 2
            if broken := first_limit(own.scaling.to_dict(), growth):
                unsafe, limit = growth, broken
            else:
                safe = growth
        spare_mw = (safe - 1) * load_mw
        found.append(
            Headroom(
                feeder=str(feeder.heads[0]), load_mw=load_mw, spare_mw=spare_mw, limited_by=limit
            )
        )
    spare = ", ".join(f"{each.feeder} {each.spare_mw:.2f} MW" for each in found)
    return HeadroomReport(
        summary=f"Spare capacity: {spare or 'no feeder has load'}.", feeders=found
    )
