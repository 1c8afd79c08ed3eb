"""Results, and how they become text, JSON and pages."""
