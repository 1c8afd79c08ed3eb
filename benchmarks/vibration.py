"""How often the default answer names a vibration's true frequency, and how often a false one.

python benchmarks/vibration.py [DATA], where DATA holds the folder "bearings".
"""

import sys
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

import ifonly

RATE, LENGTH, WINDOWS = 10_000, 2048, 60
TIME = np.arange(LENGTH) / RATE
MACHINES, CASES = 4, 3


def named(result):
    """The frequency of the impacts or line that the answer is about, or None."""
    return next((e.frequency for e in result.edits if e.kind in ("impacts", "line")), None)


def machine(kind, rng):
    """Windows of which every second has one kind of fault, and that fault's frequency."""
    shaft, resonance = rng.uniform(15, 45), rng.uniform(1500, 4200)
    hertz = shaft * (rng.uniform(12, 40) if kind == "tone" else rng.uniform(2.6, 6.4))
    age = np.arange(100)
    ring = np.exp(-age / rng.uniform(4, 12)) * np.sin(2 * np.pi * resonance * age / RATE)
    values = 0.05 * lfilter([1], [1, -0.5], rng.normal(size=(WINDOWS, LENGTH)))
    for row, signal in enumerate(values):
        angle = 2 * np.pi * (shaft * TIME + rng.random())
        signal += 0.2 * np.sin(angle) + 0.08 * np.sin(2 * angle) + 0.1 * np.sin(9 * angle)
        if row % 2 and kind == "tone":
            phase = 2 * np.pi * (hertz * TIME + rng.random())
            signal += rng.uniform(0.1, 0.2) * (np.sin(phase) + 0.5 * np.sin(2 * phase))
        elif row % 2:
            count = {"one burst": 1, "random knocks": 12}.get(kind)
            beats = np.arange(LENGTH * hertz / RATE) + rng.random()
            beats += rng.normal(0, 0.01, len(beats))
            steps = rng.integers(LENGTH - 100, size=count) if count else beats * RATE / hertz
            struck = np.bincount(steps.clip(0).astype(int), minlength=LENGTH)[:LENGTH] * 1.0
            struck *= 1 + 0.7 * np.cos(angle) * (kind == "modulated impacts")
            signal += rng.uniform(0.6, 1.2) * np.convolve(struck, ring)[:LENGTH]
    labels = ["healthy", "faulty"] * (WINDOWS // 2)
    windows = ifonly.Windows.from_array(values, sample_rate=RATE, labels=labels)
    return windows, None if kind in ("one burst", "random knocks") else hertz


def report(name, outcomes):
    right = sum(bool(f and truth and abs(f / truth - 1) <= 0.03) for f, truth in outcomes)
    wrong = sum(f is not None for f, _ in outcomes) - right
    print(
        f"{name}: of {len(outcomes)}, {right} name the true frequency, {wrong} another", flush=True
    )


def simulated():
    rng = np.random.default_rng(2024)
    for kind in ("impacts", "modulated impacts", "tone", "one burst", "random knocks"):
        outcomes = []
        for _ in range(MACHINES):
            windows, hertz = machine(kind, rng)
            history, new = windows[: -2 * CASES], windows[-2 * CASES + 1 :: 2]
            explainer = ifonly.Explainer(ifonly.train(history), history)
            outcomes += [(named(explainer.explain(new[i])), hertz) for i in range(CASES)]
        report(kind, outcomes)


def real(folder):
    windows = ifonly.read_windows(folder, sample_rate="12000,Normal_0=48000", label="file")
    explainer = ifonly.Explainer(ifonly.train(windows), windows)
    for file, hertz in (("IR007_0", 162), ("OR007@6_0", 107)):
        places = np.flatnonzero(windows.unit_ids == file)
        chosen = places[np.linspace(0, len(places) - 1, 15).astype(int)]
        report(file, [(named(explainer.explain(windows[place])), hertz) for place in chosen])


if __name__ == "__main__":
    if len(sys.argv) > 1:
        real(Path(sys.argv[1]) / "bearings")
    simulated()
