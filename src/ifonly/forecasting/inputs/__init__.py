"""What users hand over: a history, scenarios and goals."""
