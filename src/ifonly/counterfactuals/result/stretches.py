"""Names what changed in one edited stretch, with numbers taken from the two signals."""

from typing import NamedTuple

import numpy as np

from ifonly.text import number

_SHORTEST_WAVE = 12  # samples needed to speak of a frequency
_FEWEST_FOR_TREND = 6
_CLEAR_SLOPE = 4  # standard errors


class Change(NamedTuple):
    kind: str
    measure: str
    before: float
    after: float
    unit: str
    words: str  # with {when}, {before} and {after} to fill
    bound: float = 0  # 1 where the words give `after` as an upper bound, -1 as a lower one


def name_change(
    old: np.ndarray, new: np.ndarray, rest: np.ndarray, unit: str, step: float, time_unit: str
) -> Change:
    """The statistic that moved most, as a root mean square, names the change."""
    energy, count = np.square(new - old), len(old)
    peak = _peak(old, new, rest if len(rest) > 3 else old)
    sharp = np.sort(energy)[-min(3, 1 + count // 4) :].sum() > 0.6 * energy.sum()
    if peak and sharp and _brief(old, new, rest):
        return _spike(*peak, unit)
    ramp = np.arange(count) - (count - 1) / 2
    slopes = [float(part @ ramp / (ramp @ ramp)) if count > 3 else 0 for part in (old, new)]
    swings = [
        float((part - slope * ramp).std()) for part, slope in zip((old, new), slopes, strict=True)
    ]
    level, trend = abs(new.mean() - old.mean()), abs(slopes[1] - slopes[0]) * ramp.std()
    swing, noticeable = abs(swings[1] - swings[0]) * (count > 3), energy.mean() ** 0.5 / 4
    if max(level, trend) < max(swing, noticeable) and (
        band := _band(old, new, unit, step, time_unit)
    ):
        return band
    if swing > max(level, trend, noticeable):
        return _amplitude(old, new, peak, unit)
    # An edit that fades in has a slope of its own, which makes no trend of a shifted level.
    flattened = abs(slopes[1]) < 0.6 * abs(slopes[0]) and _drifts(old)
    if trend > noticeable and (
        trend > level / 2 if flattened else trend > level and _drifts(new - old)
    ):
        before, after = (slope / step for slope in slopes)
        flatter = abs(after) < abs(before) / 2 or 0 < after * before < before**2
        way = "rising" if after > 0 else "falling"
        if flatter:
            way = "flatter"
        elif after * before > 0:
            way = f"steeper {way}"
        words = f"shown a {way} trend {{when}} ({{after}} instead of {{before}})"
        return Change("trend", "slope", before, after, f"{unit} per {time_unit}".strip(), words)
    if level > noticeable:
        way, measure = "lower" if new.mean() < old.mean() else "higher", "mean"
        words = f"been at a {way} level {{when}} (mean {{after}} instead of {{before}})"
        if count == 1:
            words, measure = f"been {way} {{when}} ({{after}} instead of {{before}})", "value"
        return Change("level", measure, float(old.mean()), float(new.mean()), unit, words)
    at = energy.argmax()
    words = "taken another shape {when} ({after} instead of {before} where it differs most)"
    return Change("shape", "most changed sample", float(old[at]), float(new[at]), unit, words)


def _drifts(part: np.ndarray) -> bool:
    """Whether a slope stands clear of the scatter, and fits better than any one step."""
    count, centred = len(part), part - part.mean()
    if count < _FEWEST_FOR_TREND:
        return False
    ramp, before = np.arange(count) - (count - 1) / 2, np.arange(1, count)
    by_line = (centred @ ramp) ** 2 / (ramp @ ramp)
    by_step = np.max(centred.cumsum()[:-1] ** 2 * count / (before * (count - before)))
    scatter = (centred @ centred - by_line) / (count - 2)
    return bool(by_line > _CLEAR_SLOPE**2 * scatter and by_line > by_step - 2 * scatter)


def _peak(old: np.ndarray, new: np.ndarray, usual: np.ndarray) -> tuple[float, float, float] | None:
    """The sign, and the value before and after, of a marked extreme that is cut or added."""
    middle = np.median(usual)
    both = np.concatenate([old, new]) - middle
    sign = float(np.sign(both[np.abs(both).argmax()]))
    before, after = (float(part[(sign * part).argmax()]) for part in (old, new))
    low, high = sorted((sign * (before - middle), sign * (after - middle)))
    stands_out = high > 1.4 * np.quantile(np.abs(usual - middle), 0.9)
    return (sign, before, after) if stands_out and low < 0.9 * high else None


def _spike(sign: float, before: float, after: float, unit: str) -> Change:
    side, verb, measure = (
        ("below", "peaked at", "peak") if sign > 0 else ("above", "dipped to", "trough")
    )
    if sign * after > sign * before:
        words = "shown a spike to {after} {when} (it only reached {before})"
        return Change("spike", measure, before, after, unit, words)
    words = f"{{when}} stayed {side} {{after}} (its spike {verb} {{before}})"
    return Change("spike", measure, before, after, unit, words, sign)


def _amplitude(old: np.ndarray, new: np.ndarray, peak: tuple | None, unit: str) -> Change:
    before, after = (float(np.abs(part).max()) for part in (old, new))
    if peak and after < 0.9 * before and abs(old.mean()) < old.std():  # a swing about zero
        words = "shown a smaller amplitude {when}, staying within ±{after} (it peaked at {before})"
        return Change("amplitude", "peak", before, after, unit, words, 1)
    before, after = float(old.std()), float(new.std())
    way = "smaller" if after < before else "larger"
    words = f"shown a {way} amplitude {{when}} ({{after}} RMS instead of {{before}})"
    return Change("amplitude", "RMS", before, after, unit, words)


def _brief(old: np.ndarray, new: np.ndarray, rest: np.ndarray) -> bool:
    """Whether the extreme is a spike: neither a plateau's edge nor the noisy end of a trend."""
    channel = np.concatenate([old, rest])
    heights = (np.abs(part - np.median(channel)) for part in (channel, np.concatenate([new, rest])))
    tallest = max(heights, key=np.max)
    return bool((tallest > 0.4 * tallest.max()).sum() <= max(2, len(channel) // 20))


def _band(
    old: np.ndarray, new: np.ndarray, unit: str, step: float, time_unit: str
) -> Change | None:
    """A change within a narrow band, to a signal that also has other frequencies."""
    if len(old) < _SHORTEST_WAVE:
        return None
    before, after, moved = (
        np.abs(np.fft.rfft(part - part.mean())) ** 2 * 2 / len(old) ** 2
        for part in (old, new, new - old)
    )
    low = high = int(moved.argmax())
    while moved[low : high + 1].sum() < 0.8 * moved.sum() and high - low <= len(moved) / 3:
        if high + 1 == len(moved) or (low > 0 and moved[low - 1] > moved[high + 1]):
            low -= 1
        else:
            high += 1
    inside = before[low : high + 1].sum(), after[low : high + 1].sum()
    kept = min(before.sum() - inside[0], after.sum() - inside[1])
    if (
        low < 2
        or high - low > len(moved) / 3
        or max(inside) < 1.5 * min(inside)
        or kept < max(inside) / 3
    ):
        return None
    edges = "–".join(number(min(k / len(old), 0.5) / step) for k in (low - 0.5, high + 0.5))
    band = f"{edges} Hz" if time_unit == "s" else f"{edges} per {time_unit}"
    way = "less" if inside[1] < inside[0] else "more"
    words = (
        f"carried {way} in the frequency band {band} {{when}} ({{after}} RMS instead of {{before}})"
    )
    old_rms, new_rms = (float(power**0.5) for power in inside)
    return Change("frequency band", f"RMS at {band}", old_rms, new_rms, unit, words)
