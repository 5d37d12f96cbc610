"""A theory as a network of weights, and its training."""
