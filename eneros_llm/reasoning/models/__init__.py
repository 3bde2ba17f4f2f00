"""Chat models: choosing one, reaching its provider, or running it in this process."""
