"""An operator's request, the arguments that it can fill, and the prompts about it."""
