"""Wires a site from its configuration."""

from eneros_llm.site.opening import Choice, choose
from eneros_llm.site.site import Site, site_tools

__all__ = ["Choice", "Site", "choose", "site_tools"]
