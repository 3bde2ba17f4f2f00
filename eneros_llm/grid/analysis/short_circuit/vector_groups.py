"""Transformers' vector groups, as nameplates write them and as the zero sequence needs them."""

import re
from itertools import product

import pandapower as pp
import pandas as pd

from eneros_llm.domain import Ref
from eneros_llm.i18n import Text, listed

_MODELLED = {
    "trafo": "yy yd dy dd dyn ynd yyn ynyn yny yzn znyn znd zny zd",
    "trafo3w": "ynyd yndy yynd ydyn ynynd yndyn yndd ynyy dynyn "
    + " ".join(map("".join, product("dy", repeat=3))),
}


def windings(table: pd.DataFrame) -> pd.Series:
    """Each vector group in lower case and without its clock numbers. Empty where it is blank."""
    groups = table.get("vector_group", pd.Series(None, table.index, object))
    return groups.astype(object).map(_windings)


def describe_unmodelled(net: pp.pandapowerNet) -> str | None:
    """Names the transformers whose zero sequence has no model, if there are any."""
    found = [
        Text("{group:.20} of {ref}", group=net[name].vector_group[index], ref=Ref(name, index))
        for name, known in _MODELLED.items()
        for index, group in windings(net[name]).items()
        if group not in known.split()
    ]
    groups = listed(found, 3)
    return Text("no zero-sequence model exists for {groups}", groups=groups) if found else None


def _windings(group: object) -> str:
    letters = re.sub("[^a-z]", "", group.lower()) if isinstance(group, str) else ""
    if letters in ("nan", "none"):
        return ""
    # An autotransformer's second winding shares the star point of its first.
    letters = re.sub("^(yn?)a(uto)?", r"\1\1", letters)
    # A zigzag whose star point is not brought out passes no zero sequence, as such a star does.
    return re.sub("(?<=.)z(?!n)", "y", letters)
