"""Causal DeepAR, as a simulator. Nothing else in forecasting imports torch."""

from ifonly.errors import require

require("torch", "torch", "Forecasting")
