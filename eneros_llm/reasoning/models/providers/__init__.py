"""The LangChain clients of models on servers, each adapted to its provider's rules."""
