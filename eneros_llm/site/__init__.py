"""Wires a site from its configuration."""

from eneros_llm.site.cleanup import removed_on_bad_input
from eneros_llm.site.migrating import migrate
from eneros_llm.site.opening import SiteSpec, find_site
from eneros_llm.site.scaffold import create_site
from eneros_llm.site.server_access import ServerAccess, reused_key
from eneros_llm.site.site import Site, access_to, site_tools

__all__ = [
    "ServerAccess",
    "Site",
    "SiteSpec",
    "access_to",
    "create_site",
    "find_site",
    "migrate",
    "removed_on_bad_input",
    "reused_key",
    "site_tools",
]
