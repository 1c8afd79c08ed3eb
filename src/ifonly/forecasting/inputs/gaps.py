"""A history with its absent zeros filled in, and without the series that have ended."""

import pandas as pd

from ifonly.data.absent_rows import Silence, with_zeros
from ifonly.errors import listing
from ifonly.forecasting.inputs.dataset import History

_MONTH = pd.Timedelta(28, "D")


def filled(history: History, gaps: str, ask: bool = False) -> History:
    """As `with_zeros` reads it."""
    names, values = history.names, history.target.to_numpy()
    known = names.controls + names.covariates
    panel, notes = with_zeros(history.panel, names.target, values, gaps, known, ask)
    if not notes:
        return history
    guessed = (
        "The controls there are taken from the rows around, which makes their effect look too "
        "weak. If you know the real settings, add those rows."
    )
    return History(panel, names, [*history.told, f"{notes[0]} {guessed}"])


def running(history: History, horizon: int) -> History:
    """Without the series that ended well before the table does, which have no next steps."""
    silence = Silence.of(history.panel)
    long_ago = silence.trailing >= horizon
    if history.clock.dated:
        long_ago |= history.last < history.last.max() - _MONTH
    if not (ended := silence.unprecedented & long_ago).any():
        return history
    note = (
        f"Left out {ended.sum():,} series that ended before the rest: "
        f"{listing(history.ids[ended], 30)}."
    )
    kept = History(history.panel.take(~ended[history.series]), history.names, [*history.told, note])
    kept.ended = history.ids[ended]
    return kept
