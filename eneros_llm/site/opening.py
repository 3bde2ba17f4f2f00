"""Works out which grid and which state folder are meant, and opens the services for them."""

import getpass
import logging
import os
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from eneros_llm.concurrency import Clock
from eneros_llm.config import ClusterSettings, Settings, for_tenant, read_settings
from eneros_llm.domain import InputError, StateError
from eneros_llm.gate.estimating import Estimating
from eneros_llm.gate.gate import Gate
from eneros_llm.gate.gateway import Gateway
from eneros_llm.gate.simulator import Simulator
from eneros_llm.grid import (
    GridSource,
    Network,
    Snapshot,
    first_edit,
    from_text,
    is_grid_name,
    load_grid,
    require_represented,
    short_check,
    to_text,
)
from eneros_llm.i18n import Text
from eneros_llm.ledger import StoredGrid, has_record
from eneros_llm.memory import Memory
from eneros_llm.orchestration import SiteServices
from eneros_llm.plant.simulated import SimulatedPlant
from eneros_llm.quotas import Meter
from eneros_llm.reasoning import ChatModel, ModelSource
from eneros_llm.site.services import open_bus, open_checkpoints, open_ledger
from eneros_llm.tools import Toolbox

log = logging.getLogger(__name__)

PathLike: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True)
class SiteSpec:
    """Which site is meant: its settings, its grid and its state folder."""

    settings: Settings
    home: Path
    """What the configuration's paths are relative to."""
    grid: "GridSource | None"
    folder: Path | None
    """None for a scratch site."""
    tenants: tuple[str, ...] = ()
    """The tenants that the configuration lists. A tenant is not told of the others."""
    namespace: str = ""
    """The site's or the tenant's name on the services."""

    @property
    def has_state(self) -> bool:
        return bool(self.settings.cluster.ledger) or self.folder_has_state

    @property
    def where(self) -> str:
        if self.settings.cluster.ledger:
            return Text("The served ledger")
        return Text("The state folder {folder}", folder=self.folder)

    @property
    def folder_has_state(self) -> bool:
        return self.folder is not None and has_record(self.folder)


def find_site(
    config: PathLike | None,
    grid: "GridSource | None",
    state: PathLike | None,
    tenant: str | None = None,
) -> SiteSpec:
    path = None if config is None else Path(config).expanduser()
    settings = read_settings(path) if path else Settings()
    for each in settings.tenants:  # so that a slip in any tenant's section shows at once
        for_tenant(settings, each)
    if tenant is not None:
        settings = for_tenant(settings, tenant)
    home = path.absolute().parent if path else Path.cwd()
    folder = None if state is None else Path(state).expanduser().absolute()
    # A grid or a folder that was named is never the cluster's, whichever file lies about.
    cluster = settings.cluster if grid is None and state is None else ClusterSettings()
    cluster = cluster.model_copy(update={"ca_file": cluster.ca_file and home / cluster.ca_file})
    if grid is None and path:
        folder = folder or home / settings.site.state.expanduser()
        if grid := settings.site.grid:
            is_path = Path(grid).suffix or os.path.isdir(home / grid)  # noqa: PTH112
            grid = home / Path(grid).expanduser() if is_path and not is_grid_name(grid) else grid
    if folder and tenant:
        folder = folder / "tenants" / tenant
    listed = (*settings.tenants,)
    settings = settings.model_copy(
        update={"tenants": {}, "data": settings.data.under(home, tenant), "cluster": cluster}
    )
    return SiteSpec(settings, home, grid, folder, listed, cluster.namespace(tenant))


def open_services(
    spec: SiteSpec, tools: Toolbox, model: ChatModel | None, clock: Clock | None
) -> SiteServices:
    user, source = _user(), ModelSource(spec.settings.llm, spec.home, model)
    place = spec.settings, spec.namespace, spec.folder
    with ExitStack() as undo:
        ledger = stored = None
        if spec.has_state:
            undo.callback((ledger := open_ledger(*place)).close)
            with ledger.transaction(write=False) as tx:
                stored = tx.grid()
        if spec.settings.cluster.ledger and spec.folder_has_state and not stored:
            raise InputError(
                "The served ledger is empty, and {folder} holds this site's record. Copy it with "
                "`eneros migrate`, or move the folder away to start afresh.",
                folder=spec.folder,
            )
        # The grid is read before a new folder is made, so that a bad one leaves nothing behind.
        network, named = _read_grid(spec, stored)
        for load in spec.settings.restoration.priority_loads:
            network.require(load, "p_mw")
        if not ledger:
            undo.callback((ledger := open_ledger(*place, lambda tx: tx.adopt(named, user))).close)
        if not stored:  # another process may have got there first
            with ledger.transaction() as tx:
                if not (stored := tx.grid()):
                    tx.adopt(stored := named, user)
        if edit := first_edit(stored.net, named.net):
            new = "[cluster] name" if spec.settings.cluster.ledger else Text("folder")
            raise InputError(
                "{where} belongs to the grid {stored}, and {named} is a different grid: {edit}. "
                "Leave the grid out, or use a new {new}.",
                where=spec.where,
                stored=stored.name,
                named=named.name,
                edit=edit,
                new=new,
            )
        checkpoints, leases = open_checkpoints(*place)
        undo.callback(checkpoints.close)
        clock = clock or Clock()
        gateway = Gateway(
            network,
            SimulatedPlant(network),
            ledger,
            clock,
            spec.settings.safety,
            spec.settings.telemetry,
        )
        log_findings(gateway.snapshot())
        exchange, shared = open_bus(spec.settings, spec.namespace, ledger)
        undo.pop_all()
    simulator = Simulator(gateway)
    meter = Meter(ledger, spec.settings, user)
    return SiteServices(
        settings=spec.settings,
        ledger=ledger,
        checkpoints=checkpoints,
        leases=leases,
        exchange=exchange,
        shared=shared,
        gateway=gateway,
        simulator=simulator,
        gate=Gate(gateway, simulator, Estimating(gateway, spec.settings)),
        tools=tools,
        memory=Memory(ledger, meter, spec.settings, spec.folder, spec.home, spec.namespace),
        meter=meter,
        model=source,
        clock=clock,
        local_user=user,
    )


def log_findings(grid: Snapshot) -> None:
    """Logs what the short check of a grid finds. Every grid that is loaded gets it."""
    if failure := grid.flow.failure:
        log.warning(
            Text("As the grid stands, {why}. Only a change that mends it can pass.", why=failure)
        )
    for line in short_check(grid):
        log.warning(line)


def _read_grid(spec: SiteSpec, stored: StoredGrid | None) -> tuple[Network, StoredGrid]:
    """Returns the network to work on, and the identity of the grid that was named."""
    source = spec.grid
    if stored and (source is None or (is_grid_name(source) and source == stored.name)):
        return _stored_network(stored, spec.folder), stored
    if source is None:
        why = Text("{where} holds no grid yet", where=spec.where)
        raise InputError(
            "{why}. Name one, as in --grid mv_oberrhein, or set it in eneros.toml.",
            why=why if spec.folder else Text("No grid was named"),
        )
    net = load_grid(source)
    network = Network(net)
    if not stored:
        require_represented(net)
    name = str(source) if isinstance(source, str | os.PathLike) else "a pandapowerNet"
    if not spec.folder:
        return network, StoredGrid(name, "", "")
    return network, StoredGrid(name, network.fingerprint, to_text(net))


def _stored_network(stored: StoredGrid, folder: Path | None) -> Network:
    try:
        return Network(from_text(stored.net))
    except Exception as error:
        raise StateError(
            "The grid stored in {folder} is damaged. Restore the folder from a backup.",
            folder=folder,
        ) from error


def _user() -> str:
    try:
        return getpass.getuser()
    except (ImportError, KeyError, OSError):  # a container's or a service's user may have no name
        return "operator"
