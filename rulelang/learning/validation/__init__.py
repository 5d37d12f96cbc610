"""Cross-validation: the rules and the networks, measured on records that they did not train on."""

from rulelang.learning.validation.comparison import CrossValidation, Curve
from rulelang.learning.validation.running import crossval, curve

__all__ = ["CrossValidation", "Curve", "crossval", "curve"]
