"""Forecasts from the past, set beside what followed and beside naive rivals."""
