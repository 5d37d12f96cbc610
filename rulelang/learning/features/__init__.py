"""Features: a vector for each position, which a model reads beside its theory's inputs.

given_features, pssm   a user's own, by record name
checkpoint, esm        ESM-2's files, and running it
embedder, store        embeddings, through the cache
supply                 both kinds, as rows for a batch
"""

from rulelang.learning.features.embedder import Embedder
from rulelang.learning.features.supply import Supply

__all__ = ["Embedder", "Supply"]
