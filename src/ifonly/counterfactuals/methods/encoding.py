"""How a method writes an edit down as a few numbers, its genes, and the moves that all share."""

import numpy as np

from ifonly.counterfactuals.search.problem import Problem


class Encoding:
    """One search's genes. Each method subclasses it, and hill climbing calls the first four.

    The rest draw, vary and fade stretches: integer arrays (..., 2) of start and stop.
    """

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self.rng, self.window, self.length = rng, problem.window, problem.window.shape[1]
        steps = np.flatnonzero(problem.editable.any(0))
        self.first, self.stop = int(steps[0]), int(steps[-1]) + 1
        self.span, self.bundles = self.stop - self.first, len(problem.bundles)
        # Turns an axis of bundles into one of channels. Repair puts frozen ones back.
        self.bundle_of = np.zeros(len(problem.window), int)
        for index, channels in enumerate(problem.bundles):
            self.bundle_of[channels] = index

    def build(self, genes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The changes (n, channels, time), and the real window that each borrows from or -1."""
        raise NotImplementedError

    def draw(self, count: int) -> np.ndarray:
        """Genes at random."""
        raise NotImplementedError

    def vary(self, genes: np.ndarray, mates: np.ndarray) -> np.ndarray:
        """A child of each of `genes`, which it may overwrite."""
        raise NotImplementedError

    def rescale(self, genes: np.ndarray, growth: np.ndarray) -> np.ndarray:
        """Children, given the factor by which each one's parent seemed too small."""
        return genes

    def placed(self, lengths: np.ndarray) -> np.ndarray:
        """Stretches of these lengths anywhere, which cover the ends as often as the middle."""
        lengths = np.rint(lengths).clip(1, self.span).astype(int)
        starts = self.rng.integers(-(lengths // 2), self.span - lengths + lengths // 2 + 1)
        starts = self.first + starts.clip(0, self.span - lengths)
        return np.stack([starts, starts + lengths], -1)

    def stretches(self, count: int, shortest: float = 2) -> np.ndarray:
        """Stretches anywhere, as likely at each scale of length."""
        shortest = np.clip(shortest, 1, self.span)
        return self.placed(shortest * (1.2 * self.span / shortest) ** self.rng.random(count))

    def steps(self, lengths: np.ndarray) -> np.ndarray:
        """Signed steps from one sample to half of each length, as likely at each scale."""
        sizes = np.rint(np.maximum(lengths / 2, 2) ** self.rng.random(lengths.shape)).astype(int)
        return sizes * self.rng.choice([-1, 1], lengths.shape)

    def nudged(self, stretches: np.ndarray) -> np.ndarray:
        """Each stretch with its start moved, its stop moved, or both alike."""
        steps = self.steps(stretches[..., 1] - stretches[..., 0])
        ends = np.array([[1, 0], [0, 1], [1, 0], [0, 1], [1, 1]])
        moved = stretches + steps[..., None] * ends[self.rng.integers(len(ends), size=steps.shape)]
        start = moved[..., 0].clip(self.first, self.stop - 1)
        return np.stack([start, moved[..., 1].clip(start + 1, self.stop)], -1)

    def subsets(self, count: int, shares: np.ndarray) -> np.ndarray:
        """(count, bundles) choices of about these shares of the bundles, and never of none."""
        draws = self.rng.random((count, self.bundles))
        return (draws < shares[:, None]) | (draws == draws.min(1, keepdims=True))

    def fade(self, stretches: np.ndarray, taper: np.ndarray | float) -> np.ndarray:
        """Weights (..., time) that fade over `taper` of a stretch, but not at the window's ends."""
        start, stop = np.moveaxis(stretches[..., None].astype(np.float32), -2, 0)
        ramp = 1 + np.asarray(taper, np.float32)[..., None] * (stop - start)
        time = np.arange(self.length, dtype=np.float32)
        inside = np.minimum(
            time + (1 - start + (start == 0) * ramp), (stop + (stop == self.length) * ramp) - time
        )
        weights = (inside / ramp).clip(0, 1)
        return weights * weights * (3 - 2 * weights)
