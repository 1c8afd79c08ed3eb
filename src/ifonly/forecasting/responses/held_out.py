"""How a fitted response fared in stretches of the history that its weights were not fitted on."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import chi2

_SPREADS = np.r_[0, np.geomspace(0.005, 2, 80)]
_USELESS = 0.5  # the spread from which a response is declined


@dataclass(frozen=True)
class Misfit:
    """By what share of itself a control's effect strays between stretches, beyond chance."""

    spread: float = 0.0
    fails: bool = False

    @classmethod
    def of(cls, errors: np.ndarray, variances: np.ndarray) -> "Misfit":
        """From each stretch's realised effect over the foretold one, less 1, and its variance."""
        told = variances < 4  # or the stretch had no change to speak of
        if not told.any():
            return cls()
        squares = (errors[told] ** 2 / (variances[told] + _SPREADS[:, None] ** 2)).sum(1)
        chances = chi2.sf(squares, told.sum())
        if chances[0] > 0.05:
            return cls()
        # Paule and Mandel's estimate: the least spread that makes the errors ordinary.
        spread = float(_SPREADS[min((squares > told.sum()).sum(), len(_SPREADS) - 1)])
        return cls(spread, bool(spread > _USELESS and chances[0] < 0.001))

    def note(self, control: object) -> str | None:
        if self.fails:
            return (
                f"The effect of {control} does not hold: fitted without one stretch of the history "
                f"at a time, it missed what happened there by about {self.spread:.0%} of itself. "
                "Something that is not in the table decides it, so no change is supported."
            )
        if self.spread < 0.15:
            return None
        return (
            f"The effect of {control} varied by about {self.spread:.0%} between held-out stretches "
            "of the history. The intervals allow for that."
        )
