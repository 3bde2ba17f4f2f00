"""Wires a site from its configuration."""

from eneros_llm.site.opening import Choice, choose
from eneros_llm.site.site import Site, site_tools
from eneros_llm.site.starting import create_site
from eneros_llm.site.unmaking import unmade_on_bad_input

__all__ = ["Choice", "Site", "choose", "create_site", "site_tools", "unmade_on_bad_input"]
