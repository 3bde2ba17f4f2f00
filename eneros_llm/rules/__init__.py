"""What "safe" means, as pure checks that the planners and the gate share."""

from eneros_llm.rules.authority import authorised, may_approve
from eneros_llm.rules.devices import bounds, nearest_allowed, operable
from eneros_llm.rules.limits import allowed_band, baseline_band, cleared_by
from eneros_llm.rules.marks import Band
from eneros_llm.rules.projection import Projection, project
from eneros_llm.rules.rule_set import (
    RuleSet,
    broken_by,
    check_built_in,
    check_site_rules,
    check_step,
    confirm_step,
    rule_digests,
)
from eneros_llm.rules.security import after_loss_of, allowed_after, emergency_band
from eneros_llm.rules.site_rule import rule
from eneros_llm.rules.supply import (
    describe_outage,
    interruptions,
    lost_supply,
    outage_of,
    raised_while_off,
    undeclared_outage,
)
from eneros_llm.rules.topology import describe_live_tag, live_tags
from eneros_llm.rules.tradeoff import harm, left_out, weigh, without_idle_units
from eneros_llm.rules.transition import BETWEEN_STEPS, Transition
from eneros_llm.rules.walk import Walk

__all__ = [
    "BETWEEN_STEPS",
    "Band",
    "Projection",
    "RuleSet",
    "Transition",
    "Walk",
    "after_loss_of",
    "allowed_after",
    "allowed_band",
    "authorised",
    "baseline_band",
    "bounds",
    "broken_by",
    "check_built_in",
    "check_site_rules",
    "check_step",
    "cleared_by",
    "confirm_step",
    "describe_live_tag",
    "describe_outage",
    "emergency_band",
    "harm",
    "interruptions",
    "left_out",
    "live_tags",
    "lost_supply",
    "may_approve",
    "nearest_allowed",
    "operable",
    "outage_of",
    "project",
    "raised_while_off",
    "rule",
    "rule_digests",
    "undeclared_outage",
    "weigh",
    "without_idle_units",
]
