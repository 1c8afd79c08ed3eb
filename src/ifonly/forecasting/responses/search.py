"""Finds the terms of a response: its delays and time constants, and what its strength depends on.

Every dead time and time constant is screened by cross-correlation. The best, and the gates, then
compete by marginal likelihood, beside everything else that the model explains the target by.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.signal import lfilter

from ifonly.forecasting.inputs.controls import Control
from ifonly.forecasting.responses.response import place
from ifonly.forecasting.responses.shared_luck import Factors, discounted
from ifonly.forecasting.responses.terms import GATES, NEVER, Drivers, Kind, Term

_TIME_CONSTANTS = 0.7 * 1.45 ** np.arange(24)
_DECAYS = [0.0, *np.exp(-1 / _TIME_CONSTANTS).round(6).tolist()]
_SIZES = np.geomspace(1e-3, 300, 45)
_LONGEST_DELAY, _ERAS, _MOST_TERMS = 500, 8, 16
_SCREEN = 5.0  # the squared z-score that earns a closer look
_OWN_STORY = 0.5, 15.0, 100.0  # evidence per series, for each further column to differ by series


@dataclass(frozen=True)
class Linearised:
    """A batch of series near the present fit, in units of each step's noise."""

    drivers: Drivers
    known: np.ndarray  # (series, steps, known)
    slopes: np.ndarray  # (series, steps, columns) of all that is no term
    surprise: np.ndarray  # (series, steps)
    explained: np.ndarray  # (series, steps) by the present terms' shared weights
    whiten: Callable[[np.ndarray], np.ndarray]  # from columns to their slopes


@dataclass(frozen=True)
class Search:
    """What may be looked for."""

    controls: list[Control]
    covariates: list[int]  # positions among the known columns
    cycles: list[float]
    grouped: bool

    def completed(self, found: list[Term]) -> list[Term]:
        """With those that every response has, so that its doubt counts where nothing was found."""
        terms = list(found)
        for j in self._varied:
            if not any(term.identity[:3] == ("dose", j, 1) for term in found):
                terms.append(Term("dose", j, 1, 0.5, orders=2, hurdle=3))
            if not any(term.identity[:2] in [("run", j), ("exposure", j)] for term in found):
                terms.append(Term("exposure", j, settings=(0.5,), hurdle=1.5))
            if self.grouped:
                terms.append(Term("rivals", j, local=1))
        return terms

    def revise(
        self, present: list[Term], batches: list[Linearised], factors: Factors | None
    ) -> list[Term]:
        """The terms that the data calls for, starting from the `present` ones."""
        candidates = {term.identity: term for term in self._shortlist(present, batches)}
        placed = place(list(candidates.values()))
        if not placed:
            return []
        contest = _Contest(placed, batches, factors)
        start = [list(candidates).index(term.identity) for term in present]
        series = sum(len(batch.surprise) for batch in batches)
        return [_settled(*winner, series) for winner in contest.winners(start)]

    @property
    def _varied(self) -> list[int]:
        return [j for j, control in enumerate(self.controls) if control.deviation]

    def _shortlist(self, present: list[Term], batches: list[Linearised]) -> Iterator[Term]:
        sources: list[tuple[Kind, int]] = [("dose", j) for j in self._varied]
        sources += [("rivals", j) for j in self._varied if self.grouped]
        sources += [("covariate", k) for k in self.covariates]
        yield from _screened(sources, batches)
        for term in present:
            yield _plain(term)
            if term.kind in ("dose", "rivals", "covariate"):
                yield from _neighbours(term)
            if term.kind == "dose" and term.decay:  # what slows a control slows all else too
                for k in self.covariates:
                    yield from _neighbours(_lagged("covariate", k, 0, term.decay))
        for j in self._varied:
            late = [term for term in present if term.identity[:2] == ("dose", j)]
            yield from self._gates(j, 0, 0.0, batches)
            if late:
                main = max(late, key=lambda term: term.size)
                yield from self._gates(j, main.lag, main.decay, batches)

    def _gates(self, j: int, lag: int, decay: float, batches: list[Linearised]) -> Iterator[Term]:
        control = self.controls[j]
        times = np.concatenate([batch.drivers.times[batch.surprise != 0] for batch in batches])
        if len(times):
            eras = np.unique(np.quantile(times, np.arange(1, _ERAS) / _ERAS))
            yield Term("era", j, lag, decay, tuple(eras.tolist()))
        yield from (Term("season", j, lag, decay, (cycle,)) for cycle in self.cycles)
        yield from (Term("run", j, lag, decay, (fade,), 2) for fade in _DECAYS[0:10:2])
        yield from (Term("exposure", j, lag, decay, (slow,), 2) for slow in _DECAYS[3:12:3])
        if lag and control.knots and not control.sign:
            yield Term("bends", j, lag, decay, tuple(control.standardise(control.knots).tolist()))


def tails(terms: list[Term]) -> Iterator[Term]:
    """For each control that acts late, a term slower than any found, for its doubt alone."""
    found = [term for term in terms if term.kind == "dose" and not term.hurdle]
    for j in sorted({term.source for term in found}):
        own = [term for term in found if term.source == j]
        last = max(own, key=lambda term: term.lag + 1 / (1 - term.decay))
        # Three times the time constant is beyond what a term's own orders can follow.
        if (slower := _DECAYS.index(last.decay) + 3) < len(_DECAYS):
            yield Term("dose", j, last.lag, _DECAYS[slower], hurdle=NEVER)


def _lagged(kind: Kind, source: int, lag: int, decay: float) -> Term:
    return Term(kind, source, lag, decay, orders=2 if decay else 1)


def _plain(term: Term) -> Term:
    return replace(term, orders=min(term.orders, 2), size=1.0, local=0, lead=())


def _neighbours(term: Term) -> Iterator[Term]:
    at = _DECAYS.index(term.decay)
    for lag in range(max(term.lag - 1, 1), term.lag + 2):
        for decay in _DECAYS[max(at - 1, 0) : at + 2]:
            yield _lagged(term.kind, term.source, lag, decay)


def _signal(batch: Linearised, kind: Kind, source: int) -> np.ndarray:
    signals = {"dose": batch.drivers.extra, "rivals": batch.drivers.rivals}
    return signals.get(kind, batch.known)[..., source]


def _screened(sources: list[tuple[Kind, int]], batches: list[Linearised]) -> Iterator[Term]:
    """Each source's likeliest delays and decays, with and without the present terms."""
    if not sources:
        return
    longest = max(batch.surprise.shape[1] for batch in batches)
    size, spectra = next_fast_len(2 * longest), np.zeros(())
    for batch in batches:
        signals = batch.whiten(np.dstack([_signal(batch, *source) for source in sources]))
        signals = rfft(np.moveaxis(signals, -1, 0), size)
        left = rfft(np.array([batch.surprise, batch.surprise + batch.explained]), size)
        parts = [signals, left[:1], left[1:]]
        spectra = spectra + np.stack([(signals.conj() * part).sum(1) for part in parts], 1)
    decays = _DECAYS[: 1 + (longest >= _TIME_CONSTANTS).sum()]
    delays = min(max(longest // 3, 1), _LONGEST_DELAY)
    for (kind, source), (own, *crossed) in zip(
        sources, irfft(spectra, size)[..., :longest], strict=True
    ):
        lags = np.arange(longest)
        energy = [(2 * own @ decay**lags - own[0]) / (1 - decay**2) + 1e-9 for decay in decays]
        for cross in crossed:
            sums = np.array([lfilter([1], [1, -decay], cross[::-1])[::-1] for decay in decays])
            evidence = sums[:, 1 : delays + 1] ** 2 / np.array(energy)[:, None]
            rows = np.argsort(-evidence.max(1))[:3]
            picks = [(row, evidence[row].argmax()) for row in (0, *rows)]
            for row, column in [(evidence[:, 0].argmax(), 0), *picks]:
                if evidence[row, column] > _SCREEN * (2 if column else 0.5):
                    yield _lagged(kind, source, int(column) + 1, decays[row])


def _toll(term: Term, series: int, steps: float) -> float:
    """Twice the log of the odds against a term, before the data is seen."""
    # Slow carry-over looks much like a drifting level. Where the controls answer to the target,
    # each series adds a little false evidence for it, the more the shorter the series is.
    memory = 1 / (1 - term.decay)
    slow = 3 * np.log(max(memory / 4, 1)) + series * min(100 * (memory / steps) ** 2, 30)
    if term.kind in (*GATES, "bends"):
        return (20 if term.kind == "era" else 12) + slow
    return (4 if term.kind == "dose" else 9) + slow + (4 + 3 * np.log(term.lag)) * (term.lag > 1)


def _settled(term: Term, size: float, evidence: float, weights: np.ndarray, series: int) -> Term:
    """With as many columns differing by series as a series' share of the evidence can tell."""
    local = int(np.searchsorted(_OWN_STORY, evidence / series))
    if term.kind == "season" and local:
        lead = weights / np.linalg.norm(weights)
        return replace(term, size=size, local=1, lead=tuple(lead.tolist()))
    if term.kind in ("season", "era", "bends"):
        return replace(term, size=size)
    orders = max(term.orders, local) if term.decay and term.kind not in GATES else term.orders
    return replace(term, size=size, orders=orders, local=min(local, orders))


class _Contest:
    """Stepwise choice among terms, on one Gram matrix from which the rest is partialled out."""

    def __init__(
        self, placed: list[tuple[Term, slice]], batches: list[Linearised], factors: Factors | None
    ) -> None:
        self.terms = [term for term, _ in placed]
        self.columns = [np.r_[columns] for _, columns in placed]
        shares = np.concatenate([term.shares for term in self.terms]).astype(np.float32)
        slopes = [
            np.dstack([batch.whiten(self._columns(batch) * shares), batch.slopes])
            for batch in batches
        ]
        gram, score, noisy = np.zeros(()), np.zeros(()), np.zeros(())
        for part, batch in zip(slopes, batches, strict=True):
            flat = part.reshape(batch.surprise.size, -1)
            gram = gram + flat.T @ flat
            score = score + (batch.surprise + batch.explained).ravel() @ flat
            noisy = noisy + batch.surprise.ravel() ** 2 @ flat**2
        # Steps with a campaign are often the noisier ones.
        noise = np.maximum(noisy / (np.diag(gram) + 1e-9), 1)
        self.noise = np.array([noise[columns[0]] for columns in self.columns])
        excess = factors.excess(slopes) if factors else None
        expected = np.diag(gram if excess is None else gram + excess)
        for index, columns in enumerate(self.columns):
            if self.terms[index].kind in ("season", "era"):  # a few lucky dates can pass for these
                found = _scatter_by_time([part[..., columns] for part in slopes], batches)
                self.noise[index] = max(self.noise[index], found / (expected[columns].sum() + 1e-9))
        gram, score = discounted(gram, score, excess)
        rest = np.arange(len(shares), len(score))
        self.gram, self.score = _partialled(gram, score, rest, np.ones(len(rest)))
        lengths = np.concatenate([(batch.surprise != 0).sum(1) for batch in batches])
        tolls = [_toll(term, len(lengths), max(lengths.mean(), 10)) for term in self.terms]
        self.shares, self.tolls = shares, np.array(tolls)

    def winners(self, start: list[int]) -> Iterator[tuple[Term, float, float, np.ndarray]]:
        """Each with its prior deviation, twice its log Bayes factor, and its weights."""
        chosen = dict.fromkeys(start, 1.0)
        for _ in range(2 * _MOST_TERMS):
            before = set(chosen)
            for index in [*chosen, -1]:  # each may be swapped or dropped, and then one added
                chosen.pop(index, None)
                evidence, sizes, _ = self._given(chosen)
                worth = evidence - self.tolls + (np.arange(len(sizes)) == index)
                if worth.max() > 0 and len(chosen) < _MOST_TERMS:
                    chosen[int(worth.argmax())] = float(sizes[worth.argmax()])
            if set(chosen) == before:
                break
        for index in sorted(chosen, key=lambda index: self.terms[index].identity):
            others = {other: size for other, size in chosen.items() if other != index}
            evidence, sizes, (gram, score) = self._given(others)
            own = self.columns[index]
            ridge = gram[np.ix_(own, own)] + np.eye(len(own)) / sizes[index] ** 2
            weights = np.linalg.solve(ridge, score[own]) * self.shares[own]
            yield self.terms[index], float(sizes[index]), float(evidence[index]), weights

    def _given(self, chosen: dict[int, float]) -> tuple[np.ndarray, np.ndarray, tuple]:
        """Each other term's evidence at its likeliest size, that size, and what is left."""
        taken = np.concatenate([np.zeros(0, int), *(self.columns[index] for index in chosen)])
        variances = np.repeat([*chosen.values()], [len(self.columns[i]) for i in chosen]) ** 2
        gram, score = _partialled(self.gram, self.score, taken, variances)
        widths = np.array([len(columns) for columns in self.columns])
        evidence, sizes = np.zeros((2, len(widths)))
        for width in np.unique(widths):
            alike = np.flatnonzero(widths == width)
            own, noise = np.array([self.columns[i] for i in alike]), self.noise[alike, None]
            powers, vectors = np.linalg.eigh(gram[own[..., None], own[:, None]])
            # Rounding leaves a little of what was partialled out.
            powers = np.maximum(powers, 0) + 1e-7 * np.diag(self.gram)[own].max(1, keepdims=True)
            pulls = (score[own][:, None] @ vectors)[:, 0] / noise
            reach = 1 + powers / noise * _SIZES[:, None, None] ** 2
            found = (pulls**2 * _SIZES[:, None, None] ** 2 / reach - np.log(reach)).sum(-1)
            evidence[alike], sizes[alike] = found.max(0), _SIZES[found.argmax(0)]
        evidence[list(chosen)] = -np.inf
        return evidence, sizes, (gram, score)

    def _columns(self, batch: Linearised) -> np.ndarray:
        parts = [
            term.filtered(batch.known[..., term.source])
            if term.kind == "covariate"
            else term.columns(batch.drivers)
            for term in self.terms
        ]
        return np.stack([column for part in parts for column in part], -1, dtype=np.float32)


def _scatter_by_time(slopes: list[np.ndarray], batches: list[Linearised]) -> float:
    """The variance of some columns' scores, in all, if each time is one witness."""
    _, places = np.unique(
        np.concatenate([b.drivers.times.ravel() for b in batches]), return_inverse=True
    )
    pairs = zip(slopes, batches, strict=True)
    scores = np.vstack(
        [(part * b.surprise[..., None]).reshape(b.surprise.size, -1) for part, b in pairs]
    )
    return float(sum((np.bincount(places, column) ** 2).sum() for column in scores.T))


def _partialled(
    gram: np.ndarray, score: np.ndarray, out: np.ndarray, variances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The likelihood with the weights `out` integrated away, under priors of these variances."""
    inner = gram[np.ix_(out, out)]
    inner = inner + np.diag(1 / variances + 1e-6 * np.diag(inner))
    taken = np.linalg.solve(inner, gram[out])
    return gram - gram[:, out] @ taken, score - score[out] @ taken
