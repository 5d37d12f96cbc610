"""How predicted labels compare with observed ones."""

from rulelang.results.scoring.figures import ChunkScore, ClassScore, Score
from rulelang.results.scoring.scorer import Scorer, score
from rulelang.results.scoring.tables import side_by_side

__all__ = ["ChunkScore", "ClassScore", "Score", "Scorer", "score", "side_by_side"]
