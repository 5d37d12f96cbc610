"""Features: a vector for each position, which a model reads beside its theory's inputs.

given, pssm    a user's own, by record name      checkpoint, esm   ESM-2's files, and running it
supply         both kinds, as rows for a batch   embedder, store   embeddings, through the cache
"""

from rulelang.learning.features.embedder import Embedder
from rulelang.learning.features.supply import Supply

__all__ = ["Embedder", "Supply"]
