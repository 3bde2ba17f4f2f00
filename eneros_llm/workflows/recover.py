"""The way back to normal once a repair has been reported."""

from eneros_llm.agents import EmergencyAgent
from eneros_llm.orchestration import Branch, Condition, Workflow
from eneros_llm.workflows.fdir import NoParameters


def recover() -> Workflow:
    emergency = EmergencyAgent()
    steps = {
        "normalise": emergency.normalise,
        "restore": emergency.resupply,
        "restart": emergency.restart,
        "pick_up": emergency.pick_up,
        "make_room": emergency.make_room,
        "trade_off": emergency.trade_off,
    }
    flow = Workflow("recover", inputs=NoParameters)
    for name, action in steps.items():
        flow.step(name, action)
    mishaps = (f"{name}.{result}" for name in steps for result in ("failed", "rejected"))
    return flow.step("verify", emergency.conclude).branch(
        Condition.on(*mishaps), Branch.then("escalate", emergency.conclude)
    )
