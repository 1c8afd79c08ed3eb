"""What set an alarm off, what followed from it, and what would have happened without it."""
