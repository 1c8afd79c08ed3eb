"""What a model leans on, and whether that holds still."""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtri, stdtrit

from ifonly.numerics.thinning import thinned
from ifonly.validation.estimators.design import Design
from ifonly.validation.estimators.folds import Fitted, Fold
from ifonly.validation.inference import LeastSquares, Uncertainty

MOST_GROUPS = 16
PERMUTED_FOLDS = 10
PERMUTED_ROWS = 3000  # in all folds together
LEAST_SHIFT = 0.15  # standard deviations of the target, for one of the feature


def linear_coefficients(predict: Fitted, features: np.ndarray) -> np.ndarray | None:
    """The model's slopes in the data's units, or None if it is not linear on `features`.

    They are read from its predictions, so scalers, PCA and searches need no special care.
    """
    sample = thinned(features, 200)
    centre, steps = sample.mean(axis=0), np.where(np.ptp(sample, 0) > 0, sample.std(axis=0), 1)
    answers = predict(np.vstack([sample, centre, centre + np.diag(steps)]))
    real, base, moved = np.split(answers, [len(sample), len(sample) + 1])
    slopes = (moved - base) / steps
    misfit = np.abs(base + (sample - centre) @ slopes - real).max()
    return slopes if misfit <= 1e-5 * real.std() + 1e-12 * np.abs(real).max() else None


def coefficient_table(design: Design, slopes: np.ndarray, fit: LeastSquares) -> pd.DataFrame:
    """The model's slopes, with 95% intervals that take in both them and the true ones."""
    margins = fit.uncertainty(design.ticks, design.horizon).margins
    margins = np.where(fit.identified, margins, np.inf)
    low, high = fit.coefficients - margins, fit.coefficients + margins
    columns = {"estimate": slopes, "low": np.minimum(low, slopes), "high": np.maximum(high, slopes)}
    return pd.DataFrame(columns, design.names)


def shifting_coefficients(
    design: Design, features: np.ndarray, labels: np.ndarray, whole: LeastSquares
) -> pd.DataFrame:
    """The least-squares slopes in each third of the rows, where they differ beyond chance."""
    edges = np.searchsorted(design.ticks, design.ticks[np.arange(3) * len(labels) // 3])
    thirds = [slice(*pair) for pair in pairwise([*edges, len(labels)])]
    if min(rows.stop - rows.start for rows in thirds) < 5 * features.shape[1] + 20:
        return pd.DataFrame()
    slopes, precisions = np.zeros((2, 3, features.shape[1]))
    for part, rows in enumerate(thirds):
        fit = LeastSquares(features[rows], labels[rows])
        spread = fit.uncertainty(design.ticks[rows], design.horizon)
        # The test is far out in the tail, where Student's t is much wider than the normal.
        errors = spread.errors * stdtrit(spread.freedom, 0.999) / ndtri(0.999)
        slopes[part] = fit.coefficients
        precisions[part] = 1 / np.where(fit.identified & (errors > 0), errors, np.inf) ** 2
    pooled = (precisions * slopes).sum(axis=0) / np.maximum(precisions.sum(axis=0), 1e-300)
    chance = chdtrc(2, (precisions * (slopes - pooled) ** 2).sum(axis=0))
    scale = np.where(whole.identified, whole.scale, 0)
    large = np.ptp(slopes, axis=0) * scale > LEAST_SHIFT * labels.std()
    shifting = np.flatnonzero(large & (chance < 0.01 / len(chance)))
    shifting = shifting[np.argsort(chance[shifting])]
    return pd.DataFrame(slopes.T[shifting], design.names[shifting])


class Reliance:
    """Slopes and block permutation importance, gathered from one fold after another."""

    def __init__(self, design: Design, folds: list[Fold], rng: np.random.Generator) -> None:
        self.design, self.rng, self.groups = design, rng, _groups(design)
        self.permuted = thinned(folds, PERMUTED_FOLDS)
        self.slopes: list[np.ndarray | None] = []
        self.rows: list[np.ndarray] = []
        self.losses: list[np.ndarray] = []

    @property
    def linear(self) -> bool:
        """Whether the model has been linear in every fold."""
        return not self.slopes or self.slopes[-1] is not None

    def add(self, fitted: Fitted, fold: Fold) -> None:
        if self.linear:
            self.slopes.append(linear_coefficients(fitted, fitted.features[fold.train]))
        if fold in self.permuted and fold.test.stop - fold.test.start > 1:
            self._permute(fitted, fitted.features, fold.test)

    def coefficient_path(self) -> pd.DataFrame:
        """A row of slopes for each fold; none unless the model is linear."""
        path = dict(enumerate(self.slopes, 1)) if self.linear else {}
        return pd.DataFrame(path, self.design.names).T.rename_axis("fold")

    def _permute(self, predict: Fitted, features: np.ndarray, test: slice) -> None:
        """Ask again with each group of features taken from other blocks of the same fold."""
        rows = np.arange(test.start, test.stop)
        blocks = np.array_split(rows, max(int(np.sqrt(len(rows))), 2))
        # Each block takes the next one's place in a random cycle, so none keeps its own.
        cycle = self.rng.permutation(len(blocks))
        following = dict(zip(cycle, np.roll(cycle, 1), strict=True))
        donors = np.concatenate(
            [np.resize(blocks[following[i]], len(block)) for i, block in enumerate(blocks)]
        )
        most = max(PERMUTED_ROWS // len(self.permuted), 2)
        rows, donors = thinned(rows, most), thinned(donors, most)
        batch = np.tile(features[rows], (len(self.groups) + 1, 1, 1))
        for copy, columns in zip(batch[1:], self.groups.values(), strict=True):
            copy[:, columns] = features[donors][:, columns]
        answers = predict(batch.reshape(-1, features.shape[1])).reshape(len(batch), -1)
        self.rows.append(rows)
        self.losses.append((answers - self.design.actual[rows]) ** 2)

    def importance(self) -> pd.DataFrame:
        """By what share each group's permutation raises the squared error, with 95% intervals."""
        if not self.rows:
            return pd.DataFrame(columns=["estimate", "low", "high"], dtype=float)
        losses, ticks = np.hstack(self.losses).T, self.design.ticks[np.concatenate(self.rows)]
        own = losses[:, :1] + 1e-12 * self.design.actual.var()
        rises = (losses[:, 1:] - losses[:, :1]).sum(axis=0) / own.sum()
        terms = (losses[:, 1:] - losses[:, :1] - rises * own) / own.sum()
        margins = Uncertainty.of_sums(terms, ticks, self.design.horizon).margins
        columns = {"estimate": rises, "low": rises - margins, "high": rises + margins}
        return pd.DataFrame(columns, list(self.groups))


def _groups(design: Design) -> dict[str, list[int]]:
    """Each feature alone; among many, all that come from one input, and the far lags, together."""
    groups: dict[str, list[int]] = {}
    many = len(design.features) > MOST_GROUPS
    for place, feature in enumerate(design.features):
        if not many or not feature.lag or place < min(len(design.lags), MOST_GROUPS // 2):
            name = feature.name
        else:
            which = "other" if feature.source == design.series.name else "all"
            name = f"{feature.source} ({which} lags)"
        groups.setdefault(name, []).append(place)
    return groups
