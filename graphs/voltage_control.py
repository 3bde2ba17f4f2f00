"""Studio's entry for the workflow in tap_workflow.py."""

from pathlib import Path

from eneros_llm import Site

site = Site.open(Path(__file__).parents[1] / "eneros.toml")
graph = site.graph("voltage_control", checkpoints=False)
