"""Where readings come from. Each source delivers only what the study has not had."""
