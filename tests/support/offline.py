"""Processes that are kept to loopback, and tell what they tried to reach."""

import os
from pathlib import Path

_GUARD = Path(__file__).parents[1] / "install" / "guard"
# A proxy on loopback would hide a request, and these opt-outs would do the product's job for it.
_MASKING = ("_PROXY", "TELEMETRY", "DO_NOT_TRACK", "_OFFLINE", "NO_ANALYTICS", "NO_VERSION_CHECK")


class Guard:
    """Start a process with `env`. `paths` replaces PYTHONPATH."""

    def __init__(self, folder, paths=None):
        self._log = folder / "network.log"
        self._log.touch()
        self.env = {k: v for k, v in os.environ.items() if not k.upper().endswith(_MASKING)}
        paths = [self.env.get("PYTHONPATH")] if paths is None else paths
        self.env["PYTHONPATH"] = os.pathsep.join(map(str, filter(None, [_GUARD, *paths])))
        self.env["NETWORK_LOG"] = str(self._log)

    def with_a_stale_hub(self):
        """The models stay cached, and what the hub's client notes for a day is forgotten."""
        from huggingface_hub import constants

        self.env["HF_HUB_CACHE"] = constants.HF_HUB_CACHE
        self.env["HF_ASSETS_CACHE"] = constants.HF_ASSETS_CACHE
        self.env["HF_HOME"] = str(self._log.with_name("huggingface"))
        return self

    def refused(self):
        seen = self._log.read_text().splitlines()
        assert "watching" in seen, "the guard never ran"
        return [line for line in seen if line.startswith("refused")]
