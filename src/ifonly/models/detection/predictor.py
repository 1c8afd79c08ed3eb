"""Predicts each sensor one step ahead from the recent past of all, and gives the surprises."""

from dataclasses import dataclass, replace

import numpy as np

from ifonly.models.detection.frame import Frame, Placed
from ifonly.models.detection.history import History
from ifonly.numerics.thinning import thinned

_PENALTIES = 10.0 ** np.arange(-5, 2)  # for each row; the largest leaves a sensor its own past
_ROWS_PER_WEIGHT, _MOST_WEIGHTS, _MOST_LAGS = 25, 160, 8
_LONGEST_SETTLING = 15  # steps after a switch in which larger surprises may be usual
_PRIOR_ROWS = 10  # hold the noise of a rare state near that of all
_BLOCK = 2**19  # numbers handled at once


@dataclass(frozen=True, eq=False)
class Predictor:
    """A linear model whose errors, in normal running, are unrelated and of size 1."""

    weights: np.ndarray  # (lags + 1, series, sensors) give the error; the latest step is last
    intercept: np.ndarray  # (sensors,)
    regime_noise: np.ndarray  # (regimes, sensors)
    settling_noise: np.ndarray  # (steps since a switch, sensors); the last is for all later
    whitening: np.ndarray  # (sensors, sensors)

    @property
    def memory(self) -> int:
        """The rows before one that its surprise depends on. One more gives a lag its change."""
        return max(len(self.weights), len(self.settling_noise) - 1)

    def surprises(self, placed: Placed) -> np.ndarray:
        """(rows, sensors). Those of the first `memory` rows of a run mean nothing."""
        return self._scaled(self._errors(placed.series), placed.regime, self._ages(placed))

    def _errors(self, series: np.ndarray) -> np.ndarray:
        errors = series @ self.weights[-1] + self.intercept
        for lag in range(1, len(self.weights)):
            errors[lag:] += series[:-lag] @ self.weights[-1 - lag]
        return errors

    def _ages(self, placed: Placed) -> np.ndarray:
        return _ages(placed.switched, len(self.settling_noise) - 1)

    def _scaled(self, errors: np.ndarray, regime: np.ndarray, age: np.ndarray) -> np.ndarray:
        if len(self.settling_noise) > 1:
            errors /= self.regime_noise[regime] * self.settling_noise[age]
        return errors @ self.whitening


def fit_predictors(history: History, frame: Frame) -> list[Predictor]:
    """One without each fold, and last the one that learns from all."""
    length, sensors = history.stretches.length, len(frame.sensors)
    affordable = min(len(history.rows) // _ROWS_PER_WEIGHT, _MOST_WEIGHTS) // frame.width
    lags = min(max(affordable, 2), _MOST_LAGS, max(length // 6, 1), length - 2)
    can_switch = len(frame.regimes) > 1 or len(frame.switches)
    settling = min(_LONGEST_SETTLING, max(length // 3, 1)) if can_switch else 0
    at = history.sample(max(lags + 1, settling))
    design, regime, age = _design(history, frame, at, lags, settling)
    parts = [history.fold[at] == fold for fold in history.folds]
    solved = _ridge([_gram(design, part) for part in parts], frame.width, sensors, lags)
    errors = np.empty((len(at), sensors))
    for part, weights in zip(parts, solved, strict=False):
        errors[part] = design[part] @ weights.astype(design.dtype)
    errors = _without_glitches(errors)
    predictors = []
    for part, weights in zip([*parts, np.zeros(len(at), bool)], solved, strict=True):
        states = regime[~part], age[~part]
        noise = _noise(errors[~part], *states, len(frame.regimes), settling)
        shaped = weights[:-1].reshape(lags + 1, frame.width, sensors)
        plain = Predictor(shaped, weights[-1], *noise, np.eye(sensors))
        predictors.append(
            replace(plain, whitening=_whitening(plain._scaled(errors[~part], *states)))
        )
    # With many sensors and few rows, whitening flatters the errors that it was fitted on.
    held_out = zip(predictors, parts, strict=False)
    surprises = [one._scaled(errors[part], regime[part], age[part]) for one, part in held_out]
    size = np.sqrt(np.square(np.concatenate(surprises)).mean(axis=0)).clip(1)
    return [replace(one, whitening=one.whitening / size) for one in predictors]


def _ages(switched: np.ndarray, oldest: int) -> np.ndarray:
    place = np.arange(len(switched))
    return (place - np.maximum.accumulate(np.where(switched, place, -oldest))).clip(max=oldest)


def _design(
    history: History, frame: Frame, at: np.ndarray, lags: int, settling: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each row `at`: its series at every lag and a 1; its regime; its steps since a switch."""
    design = np.ones((len(at), (lags + 1) * frame.width + 1), np.float32)
    regime, age = np.zeros((2, len(at)), int)
    size, before = max(_BLOCK // history.rows.shape[1], 1), max(lags + 1, settling)
    for start in range(0, len(history.rows), size):
        first, some = max(start - before, 0), slice(*np.searchsorted(at, [start, start + size]))
        placed, rows = frame.place(history.rows[first : start + size]), at[some] - first
        lagged = placed.series[rows[:, None] + np.arange(-lags, 1)]
        design[some, :-1] = lagged.reshape(len(rows), design.shape[1] - 1)
        regime[some], age[some] = placed.regime[rows], _ages(placed.switched, settling)[rows]
    return design, regime, age


def _gram(design: np.ndarray, part: np.ndarray) -> np.ndarray:
    rows = design[part].astype(float)
    return rows.T @ rows


def _ridge(grams: list[np.ndarray], width: int, sensors: int, lags: int) -> list[np.ndarray]:
    """Weights that turn a row of the design into errors: without each fold, and with all.

    They shrink towards a model of each sensor's own past and the inputs, as far as the held-out
    folds favour for that sensor. So hundreds of channels need few rows.
    """
    total = np.sum(grams, axis=0)
    now = lags * width + np.arange(sensors)
    known = np.setdiff1d(np.arange(len(total)), now)
    is_input = (known % width >= sensors) | (known == len(total) - 1)
    size = np.sqrt(total.diagonal()[known] / total[-1, -1]).clip(1e-6) / np.where(is_input, 100, 1)
    own = np.arange(sensors)[:, None] + width * np.arange(lags)
    own = np.c_[own, np.tile(np.flatnonzero(is_input), (sensors, 1))]
    each = np.arange(sensors)[:, None]

    def path(gram: np.ndarray, penalties: list[np.ndarray]) -> list[np.ndarray]:
        xx = gram[np.ix_(known, known)] / np.outer(size, size) / max(gram[-1, -1], 1)
        xy = gram[np.ix_(known, now)] / size[:, None] / max(gram[-1, -1], 1)
        prior, blocks = np.zeros_like(xy), xx[own[:, :, None], own[:, None]]
        blocks += 1e-4 * np.eye(own.shape[1])
        prior[own, each] = np.linalg.solve(blocks, xy[own, each][..., None])[..., 0]
        strengths, axes = np.linalg.eigh(xx)
        left, found = axes.T @ (xy - xx @ prior), []
        for penalty in penalties:
            weights = np.zeros((len(gram), sensors))
            weights[known] = -(prior + axes @ (left / (strengths[:, None] + penalty)))
            weights[known] /= size[:, None]
            weights[now] = np.eye(sensors)
            found.append(weights)
        return found

    paths = [np.array(path(total - gram, list(_PENALTIES))) for gram in grams]
    squares = sum((tried * (gram @ tried)).sum(1) for tried, gram in zip(paths, grams, strict=True))
    best = np.argmin(squares, axis=0)
    return [tried[best, :, each[:, 0]].T for tried in paths] + path(total, [_PENALTIES[best]])


def _without_glitches(errors: np.ndarray) -> np.ndarray:
    limit = 3 * np.quantile(np.abs(thinned(errors, 10_000)), 0.99, axis=0)
    return errors.clip(-limit, limit)


def _noise(
    errors: np.ndarray, regime: np.ndarray, age: np.ndarray, regimes: int, settling: int
) -> tuple[np.ndarray, np.ndarray]:
    """Factors on each sensor's error, for each regime and for each step since a switch."""
    if not settling:
        return np.ones((2, 1, errors.shape[1]))  # type: ignore[return-value]
    squares = np.square(errors) + 1e-12

    def relative(group: np.ndarray, count: int, squares: np.ndarray) -> np.ndarray:
        member = group == np.arange(count)[:, None]
        rows = member.sum(axis=1, keepdims=True)
        sums = member @ squares
        usual = (sums / rows.clip(1))[rows.argmax()]
        return ((sums + _PRIOR_ROWS * usual) / (rows + _PRIOR_ROWS) / usual).clip(1e-2)

    # Older ages share an estimate: 0, 1, 2 to 3, 4 to 7, and so on. The settled have their own.
    bucket = np.ceil(np.log2(np.arange(settling + 1) + 1)).astype(int)
    bucket[-1] = bucket[-2] + 1
    by_age = relative(bucket[age], bucket[-1] + 1, squares)[bucket]
    by_regime = relative(regime, regimes, squares / by_age[age])
    by_age = relative(bucket[age], bucket[-1] + 1, squares / by_regime[regime])[bucket]
    return np.sqrt(by_regime), np.sqrt(by_age)


def _whitening(errors: np.ndarray) -> np.ndarray:
    """Of all the ways to make errors unrelated, the one that keeps each nearest to its sensor."""
    count, sensors = errors.shape
    covariance = errors.T @ errors / count + 1e-8 * np.eye(sensors)
    size = np.sqrt(covariance.diagonal())
    doubt = min(max(sensors / count, 0.01), 0.5)
    related = (1 - doubt) * covariance / np.outer(size, size) + doubt * np.eye(sensors)
    strengths, axes = np.linalg.eigh(related)
    whitening = (axes / np.sqrt(strengths)) @ axes.T / size[:, None]
    return whitening / np.sqrt((whitening * (covariance @ whitening)).sum(axis=0))
