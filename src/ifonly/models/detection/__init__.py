"""The detector that `train` learns from normal running alone."""
