"""MASCOTS, and the symbolic words that it edits."""
