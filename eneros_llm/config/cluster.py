"""`[cluster]`: the services that take the place of what a site otherwise keeps in its folder."""

import hashlib
import re
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from pydantic import Field, ValidationInfo, field_validator

from eneros_llm.domain import Value
from eneros_llm.i18n import Text

_SCHEMES = {
    "ledger": ("postgresql", "postgres"),
    "bus": ("nats", "tls"),
    "memory": ("http", "https"),
}
_SECRETS = {
    "ledger": "PGPASSWORD",
    "bus": Text("NATS_USER and NATS_PASSWORD, NATS_TOKEN or NATS_CREDS"),
    "memory": "CHROMA_TOKEN",
}
_PASSWORD = re.compile(r"://[^@/]*:(?!\d+[/,])[^@]*@")
"""Finds a URL's password, also one with # or ?, which libpq takes and `urlsplit` misses."""
_LONGEST_NAME = 63
"""PostgreSQL's limit on the length of a schema's name."""


class ClusterSettings(Value):
    ledger: str | None = None
    bus: str | None = None
    memory: str | None = None
    name: str = Field(default="eneros", pattern=r"^[a-z]([a-z0-9-]{1,30})[a-z0-9]$")
    """Sets this site apart from others on the same services."""
    ca_file: Path | None = None
    lease_secs: float = Field(default=15, ge=1, le=3600)
    replicas: int = Field(default=1, ge=1, le=5)

    @field_validator("ledger", "bus", "memory")
    @classmethod
    def _is_a_url_with_no_secret(cls, given: str | None, about: ValidationInfo) -> str | None:
        key = str(about.field_name)
        if given is None:
            return None
        for text in given.split(",") if key == "bus" else [given]:
            url, schemes = urlsplit(text.strip()), _SCHEMES[key]
            in_query = any("password" in each for each in parse_qs(url.query))
            in_front = url.password or _PASSWORD.search(text) or (url.username and key != "ledger")
            if in_front or in_query:
                raise ValueError(
                    Text(
                        "credentials come only from the environment; set {names}",
                        names=_SECRETS[key],
                    )
                )
            if url.scheme not in schemes or not (
                key == "ledger" or (url.hostname and url.port != 0)
            ):
                raise ValueError(Text("write a URL, as in {scheme}://host:port", scheme=schemes[0]))
        return given.strip()

    def namespace(self, tenant: str | None) -> str:
        """Returns a site's or tenant's name on each service. `name` has no _, so none is shared."""
        if not tenant:
            return self.name
        whole = f"{self.name}_{tenant}"
        if len(whole) <= _LONGEST_NAME and whole[-1].isalnum():  # as Chroma's names must end
            return whole
        return whole[: _LONGEST_NAME - 12] + hashlib.sha256(whole.encode()).hexdigest()[:12]
