"""Wires a site from its configuration."""

from eneros_llm.site.cleanup import unmade_on_bad_input
from eneros_llm.site.migrating import migrate
from eneros_llm.site.opening import SiteSpec, choose
from eneros_llm.site.scaffold import create_site
from eneros_llm.site.server_access import ServerAccess, reused_key
from eneros_llm.site.site import Site, access_to, site_tools

__all__ = [
    "ServerAccess",
    "Site",
    "SiteSpec",
    "access_to",
    "choose",
    "create_site",
    "migrate",
    "reused_key",
    "site_tools",
    "unmade_on_bad_input",
]
