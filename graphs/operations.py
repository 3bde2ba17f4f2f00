"""Studio's entry for one cycle of operations."""

from pathlib import Path

from eneros_llm import Site

site = Site.open(Path(__file__).parents[1] / "eneros.toml")
graph = site.graph("operations", checkpoints=False)
