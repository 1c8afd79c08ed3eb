"""Reading exports into typed tables, and writing tables."""
