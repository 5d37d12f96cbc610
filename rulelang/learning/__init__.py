"""Training: a theory as a network, the features that it may read, and cross-validation."""
