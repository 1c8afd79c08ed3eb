"""The default method: its rounds, its patches and their mutations."""
