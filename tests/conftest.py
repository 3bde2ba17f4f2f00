import os

# Each test worker gets one core; BLAS and torch threads would only fight over it.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

import gc
import secrets
from contextlib import ExitStack

import pandapower as pp
import pytest
from hypothesis import HealthCheck, settings

from eneros_llm import Site

from services import ChromaServer, NatsServer, PostgresServer

# With torch and pandas loaded, the default pace spends much of the run in full collections.
gc.set_threshold(100_000, 10, 20)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_sessionfinish():
    """xdist interrupts a worker 5 s after it reports, and pytest's last collection takes longer."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def no_model_by_accident(request, monkeypatch):
    if not request.node.get_closest_marker("real_models"):
        for module in (
            "reasoning.models.local.LocalChatModel.load",
            "memory.embedder.Embedder._loaded",
        ):
            monkeypatch.setattr(f"eneros_llm.{module}", lambda *_: pytest.fail("mark real_models"))
        monkeypatch.setattr("eneros_llm.agents.reasoning.briefing.recall", lambda *_: [])


@pytest.fixture(autouse=True)
def english_by_default(monkeypatch):
    monkeypatch.delenv("ENEROS_LANGUAGE", raising=False)


@pytest.fixture
def open_site(tmp_path):
    """Opens a site on a grid, with the given text as its eneros.toml, and closes it afterwards."""
    with ExitStack() as opened:

        def open_site(grid=None, toml=None, state=None, **options):
            config = tmp_path / "eneros.toml" if toml else None
            if config:
                config.write_text(toml)
            return opened.enter_context(Site.open(config, grid=grid, state=state, **options))

        yield open_site


@pytest.fixture(scope="session")
def postgres():
    with PostgresServer() as server:
        yield server


@pytest.fixture(scope="session")
def nats():
    with NatsServer() as server:
        yield server


@pytest.fixture(scope="session")
def chroma():
    with ChromaServer() as server:
        yield server


@pytest.fixture
def configure(request, tmp_path):
    """Writes a site's eneros.toml, with the services named, under a name of this test's own."""
    name = f"t{secrets.token_hex(5)}"
    servers = {"ledger": "postgres", "bus": "nats", "memory": "chroma"}

    def configure(net, *services, toml="", cluster="", folder="."):
        (home := tmp_path / folder).mkdir(exist_ok=True)
        pp.to_json(net, home / "grid.json")
        urls = [f'{key} = "{request.getfixturevalue(servers[key]).url}"' for key in services]
        lines = ["[site]", 'grid = "grid.json"', toml, "[cluster]", f'name = "{name}"', *urls]
        (home / "eneros.toml").write_text("\n".join([*lines, cluster]))
        return home / "eneros.toml"

    return configure


@pytest.fixture
def opened():
    """`Site.open`, for sites that close when the test ends."""
    with ExitStack() as sites:
        yield lambda *args, **options: sites.enter_context(Site.open(*args, **options))
