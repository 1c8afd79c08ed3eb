"""A pattern of departure in words, such as "T50 and Ps30 up; phi down"."""

import numpy as np

from ifonly.fleet.grouping.departures import LEVEL, NOISE, SWING, band_edges
from ifonly.fleet.grouping.modes import compressed
from ifonly.fleet.manifest import Manifest
from ifonly.text import joined, number

_WAYS = {LEVEL: ("down", "up"), SWING: ("steadier", "swinging"), NOISE: ("quieter", "noisier")}
_NOTABLE = 0.3  # of the largest departure


def pattern_words(pattern: np.ndarray, manifest: Manifest, most: int) -> str:
    """For (channels, features). At most `most` channels are named for each way of departing."""
    own = compressed(pattern[:, : len(_WAYS)])
    ways: dict[str, list[int]] = {}
    leading = np.abs(own).argmax(1)
    sizes = own[np.arange(len(own)), leading]
    for channel in np.argsort(-np.abs(sizes), kind="stable"):
        if abs(sizes[channel]) >= _NOTABLE * np.abs(sizes).max():
            ways.setdefault(_WAYS[leading[channel]][bool(sizes[channel] > 0)], []).append(channel)
    parts = []
    for way, channels in ways.items():
        shown = channels[:most] if len(channels) > most + 1 else channels
        names = [manifest.channels[channel] for channel in sorted(shown)]
        if shown != channels:
            names.append(f"{len(channels) - most} more")
        parts.append(f"{joined(names)} {way}")
    return "; ".join(parts) + _frequencies(pattern[np.abs(sizes).argmax()], manifest)


def _frequencies(features: np.ndarray, manifest: Manifest) -> str:
    """The band in which a vibration has grown most, and the rate at which it beats."""
    length, rate = manifest.shape.length, manifest.shape.sample_rate
    words, features = "", features[len(_WAYS) :]
    if rate and len(features):
        for edges, lead in zip(band_edges(length), (" at", ", beating at"), strict=True):
            bands, features = features[: len(edges) - 1], features[len(edges) - 1 :]
            if bands.max() > 3 * max(np.median(bands), 1):
                low, high = edges[bands.argmax() :][:2] * rate / length
                words += f"{lead} {number(low, 10)} to {number(high, 10)} Hz"
    return words
