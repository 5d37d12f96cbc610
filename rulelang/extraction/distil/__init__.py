"""New rules for what a model knows and no repair can say."""
