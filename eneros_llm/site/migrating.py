"""Copies an embedded site's record into the served ledger that its configuration names."""

from contextlib import ExitStack

from eneros_llm.domain import InputError
from eneros_llm.i18n import Text
from eneros_llm.ledger import AuditCheck, FileCheckpoints, Ledger, ThreadBusyError
from eneros_llm.site.opening import SiteSpec
from eneros_llm.site.services import open_checkpoints, open_ledger
from eneros_llm.tools.progress import progress


def migrate(spec: SiteSpec) -> AuditCheck:
    """Copies the record, and leaves the folder. Shared state and the index are made anew."""
    place = spec.settings, spec.namespace, spec.folder
    if not spec.settings.cluster.ledger:
        raise InputError(
            "There is nowhere to copy to. Set [cluster] ledger in eneros.toml, and give neither "
            "--grid nor --state: the folder that is copied is [site] state."
        )
    if not spec.folder_has_state:
        raise InputError(
            "{folder} holds no record to copy. Correct [site] state.", folder=spec.folder
        )
    with ExitStack() as held:
        held.callback((new := open_ledger(*place)).close)
        held.callback((new_checkpoints := open_checkpoints(*place)[0]).close)
        held.callback((old := Ledger(spec.folder)).close)
        held.callback((old_checkpoints := FileCheckpoints(spec.folder)).close)
        with old.transaction(write=False) as tx:
            threads = {run.thread for run in tx.unfinished_runs()}
        try:
            for thread in ("supervisor", *threads):
                held.enter_context(old_checkpoints.driving(thread))
        except ThreadBusyError:
            raise InputError(
                "{folder} is in use. Stop its agents and runs first.", folder=spec.folder
            ) from None
        from eneros_llm.ledger.postgres import copy_site

        with progress(Text("Copying"), None) as advance:
            return copy_site((old, old_checkpoints), (new, new_checkpoints), advance)
