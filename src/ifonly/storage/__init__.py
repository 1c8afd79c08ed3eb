"""Atomic writes, versioned tensor files and JSON."""
