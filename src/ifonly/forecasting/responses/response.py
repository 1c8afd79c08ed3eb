"""How controls act on the target: a curve for the same step, and the terms that the data shows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import combinations

import numpy as np

from ifonly.forecasting.inputs.controls import Control
from ifonly.forecasting.responses.terms import GATES, NEVER, Drivers, Term

_LONGEST = 1000  # steps for which an effect is followed
_ROUGHNESS = 0.015
_LEFT_OVER = 0.02  # share of an effect that may come after its reach
_DOUBT_LEFT_OVER = 0.1  # the same for a term that only adds doubt


@dataclass(frozen=True)
class Response:
    """The columns whose weighted sum is the controls' effect.

    For each control: its slope, a bend at each knot, and its terms. Then one product for each pair
    of controls. Covariates' terms are kept apart, as they are no effect.
    """

    controls: list[Control]
    terms: list[Term]

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        # A product could turn a control's effect against its declared sign.
        free = [j for j, control in enumerate(self.controls) if not control.sign]
        return list(combinations(free, 2))

    @cached_property
    def blocks(self) -> list[slice]:
        """Each control's columns."""
        widths = [
            1 + len(control.knots) + sum(term.width for term in self._terms_of(j))
            for j, control in enumerate(self.controls)
        ]
        return _slices(widths)

    @cached_property
    def curves(self) -> list[slice]:
        """Each control's columns for the same step."""
        return [
            slice(block.start, block.start + 1 + len(control.knots))
            for block, control in zip(self.blocks, self.controls, strict=True)
        ]

    @cached_property
    def placed(self) -> list[list[tuple[Term, slice]]]:
        """Each control's terms, with their columns."""
        return [place(self._terms_of(j), curve.stop) for j, curve in enumerate(self.curves)]

    @cached_property
    def covariate_terms(self) -> list[Term]:
        return [term for term in self.terms if term.kind == "covariate"]

    @property
    def width(self) -> int:
        return self.blocks[-1].stop + len(self.pairs)

    def own(self, j: int) -> np.ndarray:
        """A mask of the columns by which control `j` acts on its own series."""
        mask = np.zeros(self.width, bool)
        mask[self.curves[j]] = True
        for term, columns in self.placed[j]:
            mask[columns] = term.kind != "rivals"
        return mask

    def roughness(self, j: int) -> float:
        """The share by which control `j`'s effect may be off for its form alone.

        No time constant that was fitted is exact, least of all under feedback.
        """
        return _ROUGHNESS * any(term.decay > 0.7 for term, _ in self.placed[j] if not term.hurdle)

    def standardise(self, controls: np.ndarray) -> np.ndarray:
        """Controls on the last axis, from sizes to standard units."""
        parts = [item.standardise(controls[..., j]) for j, item in enumerate(self.controls)]
        return np.stack(parts, -1)

    def columns(self, drivers: Drivers) -> np.ndarray:
        """As (..., steps, columns). An unknown dose adds nothing to any."""
        return np.stack(np.broadcast_arrays(*self._columns(drivers)), -1, dtype=np.float32)

    def effect(self, drivers: Drivers, weights: np.ndarray) -> np.ndarray:
        """The columns times weights (..., columns), without holding all the columns at once."""
        shares = np.moveaxis(weights[..., None].astype(np.float32), -2, 0)
        return reduce(np.add, map(np.multiply, self._columns(drivers), shares))

    def with_echoes(self, known: np.ndarray) -> np.ndarray:
        """Known columns (series, steps, known), and then those of the covariates' terms."""
        terms = self.covariate_terms
        echoes = [part for term in terms for part in term.filtered(known[..., term.source])]
        return np.dstack([known, *echoes]) if echoes else known

    def reach(self, weights: np.ndarray, deviations: np.ndarray) -> int:
        """The steps after a change within which nearly all of every control's effect has come."""
        reach = 0
        for curve, placed in zip(self.curves, self.placed, strict=True):
            mass = np.eye(1, _LONGEST)[0] * np.abs(weights[curve].cumsum()).max()
            for term, columns in placed:
                kernels, part = term.kernels(_LONGEST), weights[columns]
                mass += np.abs(
                    part @ kernels if len(kernels) > 1 else np.abs(part).max() * kernels[0]
                )
                # Such a term's weight is zero, but not in the paths.
                if term.hurdle == NEVER and deviations[columns][0] > _LEFT_OVER * mass.sum():
                    reach = max(reach, int((kernels[0].cumsum() < 1 - _DOUBT_LEFT_OVER).sum()))
            reach = max(reach, int((mass.cumsum() < (1 - _LEFT_OVER) * mass.sum()).sum()))
        return reach

    def constrain(self, weights: np.ndarray) -> np.ndarray:
        """Weights (..., columns and any more) made to obey the declared signs.

        Each piece of the curve keeps the sign, and the terms may cancel it but never reverse it.
        """
        weights = weights.copy()
        for j, (control, curve) in enumerate(zip(self.controls, self.curves, strict=True)):
            if not control.deviation:
                weights[..., self.blocks[j]] = 0
            elif control.sign:
                slopes = np.maximum(control.sign * weights[..., curve].cumsum(-1), 0)
                slopes += self._hold_back(j, weights, slopes.min(-1, keepdims=True))
                weights[..., curve] = control.sign * np.diff(slopes, prepend=0)
        return weights

    def _hold_back(self, j: int, weights: np.ndarray, room: np.ndarray) -> np.ndarray:
        """Shrink the terms that oppose control `j`'s sign. Gives what its slopes still lack."""
        against, opposing = np.zeros_like(room), []
        for term, columns, built_up, extremes in self._worst_cases[j]:
            signed = self.controls[j].sign * weights[..., columns]
            if extremes is not None:
                signed = (signed @ extremes).min(-1, keepdims=True)
            total = signed @ built_up
            opposes = (total[..., -1:] < 0) | bool(term.hurdle)
            room, against = room + total * ~opposes, against - total * opposes
            opposing.append((columns, opposes))
        room, against = np.broadcast_arrays(room, against)
        over = (against > room) & (against > 0)
        share = np.divide(room, against, out=np.ones_like(room), where=over)
        share = np.maximum(share.min(-1, keepdims=True), 0)
        for columns, opposes in opposing:
            weights[..., columns] *= np.where(opposes, share, 1)
        return np.maximum((share * against - room).max(-1, keepdims=True), 0)

    @cached_property
    def _worst_cases(self) -> list[list[tuple[Term, slice, np.ndarray, np.ndarray | None]]]:
        steps = np.r_[:64, 64:_LONGEST:24]
        return [
            [
                (term, columns, term.kernels(_LONGEST).cumsum(1)[:, steps], extremes)
                for term, columns in placed
                if term.kind != "rivals"
                for extremes in [term.extremes() if term.kind in GATES else None]
            ]
            for placed in self.placed
        ]

    def _terms_of(self, j: int) -> list[Term]:
        return [term for term in self.terms if term.source == j and term.kind != "covariate"]

    def _columns(self, drivers: Drivers) -> Iterator[np.ndarray]:
        for j, control in enumerate(self.controls):
            yield drivers.extra[..., j]
            yield from drivers.bends(j, control.standardise(control.knots))
            for term, _ in self.placed[j]:
                yield from term.columns(drivers)
        yield from (drivers.extra[..., j] * drivers.extra[..., k] for j, k in self.pairs)


def place(terms: list[Term], start: int = 0) -> list[tuple[Term, slice]]:
    """Each term with its columns, if they follow each other from `start`."""
    return list(zip(terms, _slices([term.width for term in terms], start), strict=True))


def _slices(widths: list[int], start: int = 0) -> list[slice]:
    ends = (start + np.cumsum(widths, dtype=int)).tolist()
    return [slice(end - width, end) for end, width in zip(ends, widths, strict=True)]
