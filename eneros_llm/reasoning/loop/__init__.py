"""An agent's tool loop: LangChain's `create_agent`, with the site's checks as its middleware."""
