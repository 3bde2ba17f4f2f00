"""Studio's entry for the workflow in planned_outage.py."""

from pathlib import Path

from eneros_llm import Site

site = Site.open(Path(__file__).parents[1] / "eneros.toml")
graph = site.graph("planned_outage", checkpoints=False)
