"""Settings for the small real models that the tests run."""

SMALL_EMBEDDER = """
[memory]
embedder = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
[agent]
vector_dim = 384
"""
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMALL_MODELS = f'{SMALL_EMBEDDER}[llm]\nmodel = "{SMALL_MODEL}"\n'
