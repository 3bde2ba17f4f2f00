"""Settings for the small real models that the tests run, and a stand-in for the embedder."""

from eneros_llm.memory.embedder import Embedder, Role

SMALL_EMBEDDER = """
[memory]
embedder = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
[agent]
vector_dim = 384
"""
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMALL_MODELS = f'{SMALL_EMBEDDER}[llm]\nmodel = "{SMALL_MODEL}"\n'


def stand_in_for_the_embedder(monkeypatch, embed):
    """Makes every embedder load no model, and take its vectors from `embed(texts)`."""
    monkeypatch.setattr(Embedder, "role", lambda _, task, prompt=None: Role(task, prompt or ""))
    monkeypatch.setattr(Embedder, "split", lambda _, text, role: [text])
    for method in ("embed", "embed_fixed"):
        monkeypatch.setattr(Embedder, method, lambda _, texts, role=None: embed(texts))
