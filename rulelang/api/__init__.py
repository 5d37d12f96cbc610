"""The public Theory and Model, whose methods call the back ends."""
