"""Compiles a flow to a LangGraph graph, with the gate behind each step that proposes."""
