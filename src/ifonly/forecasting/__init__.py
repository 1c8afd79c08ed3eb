"""What-if forecasts: what a control would do, and which setting reaches a goal."""
