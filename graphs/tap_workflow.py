"""A workflow built from the public API alone, to copy from.

eneros run voltage_control target_pu=1.0
"""

from pydantic import BaseModel, Field

from eneros_llm import Agent, AgentContext, Branch, Condition, Outcome, Workflow


class Target(BaseModel):
    target_pu: float = Field(default=1.0, ge=0.9, le=1.1)


def offset_pu(ctx: AgentContext, changes: list[dict[str, object]]) -> float:
    """How far the worst bus would be from the target after the changes."""
    flow, target_pu = ctx.simulate(changes), ctx.input["target_pu"]
    return max(flow.max_vm_pu - target_pu, target_pu - flow.min_vm_pu)


class TapAgent(Agent):
    """Moves one tap by one notch, if that brings the worst bus nearer to the target."""

    authority = "operator"

    async def step(self, ctx: AgentContext) -> Outcome:
        best, best_pu = None, offset_pu(ctx, [])
        for index, position in ctx.snapshot.table("trafo").tap_pos.dropna().items():
            for notch in (position - 1, position + 1):
                move = [{"element": "trafo", "index": index, "field": "tap_pos", "value": notch}]
                if ctx.validate_or_project(move).decision == "accepted":
                    reached_pu = offset_pu(ctx, move)
                    if reached_pu < best_pu - 1e-4:
                        best, best_pu = move, reached_pu
        if best is None:
            return Outcome(summary=f"No tap helps. The worst bus is {best_pu:.4f} pu off.")
        return Outcome.propose(
            best, summary=f"One notch leaves the worst bus {best_pu:.4f} pu off."
        )


def call_operator(ctx: AgentContext) -> Outcome:
    return Outcome.escalate(f"Voltage control failed: {ctx.reports['tap']['reasons'][0]}")


voltage_control = (
    Workflow("voltage_control", inputs=Target)
    .step("tap", TapAgent())
    .branch(Condition.on("tap.success"), Branch.then("verify", "check_constraints"))
    .branch(Condition.on("tap.failed"), Branch.then("escalate", call_operator))
)
