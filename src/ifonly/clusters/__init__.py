"""Explanations by real examples: DTW clusters, surrogate trees and a unit's timeline."""
