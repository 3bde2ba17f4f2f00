"""One supervised agent as an actor: its steps, its lifecycle, and what actors share."""
