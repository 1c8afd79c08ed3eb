"""An explanation, with its wording, plots and stored form."""
