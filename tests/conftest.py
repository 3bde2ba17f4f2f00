import os

# Each test worker gets one core; BLAS and torch threads would only fight over it.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from eneros_llm import Site

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_model_by_accident(request, monkeypatch):
    if not request.node.get_closest_marker("real_models"):
        for module in ("reasoning.local.LocalChatModel.load", "memory.embedder.Embedder.embed"):
            monkeypatch.setattr(f"eneros_llm.{module}", lambda *_: pytest.fail("mark real_models"))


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
