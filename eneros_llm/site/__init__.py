"""Wires a site from its configuration."""

from eneros_llm.site.migrating import migrate
from eneros_llm.site.opening import Choice, choose
from eneros_llm.site.reception import Reception, reused_key
from eneros_llm.site.site import Site, site_tools
from eneros_llm.site.starting import create_site
from eneros_llm.site.unmaking import unmade_on_bad_input

__all__ = [
    "Choice",
    "Reception",
    "Site",
    "choose",
    "create_site",
    "migrate",
    "reused_key",
    "site_tools",
    "unmade_on_bad_input",
]
