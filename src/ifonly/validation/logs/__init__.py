"""The audit of a log: what a model in production really predicted, and what happened."""
