"""A vibrating channel's spectrum and envelope spectrum, before and after an edit."""

import numpy as np
from matplotlib.axes import Axes

from ifonly.counterfactuals.result.case import Case
from ifonly.counterfactuals.result.counterfactual import Counterfactual
from ifonly.counterfactuals.result.vibration import Finding
from ifonly.numerics import spectra
from ifonly.report import theme
from ifonly.text import number, with_unit

_MOST_POINTS = 1200
_SHOWN_HARMONICS = 4
_LABELS_APART = 0.06  # of the axis


def draw_spectra(
    plain: Axes, envelope: Axes, case: Case, member: Counterfactual | None, channel: int
) -> None:
    """The two spectra of one channel, with the frequency that the sentence names marked."""
    rate, old = 1 / case.clock[0], case.window[channel].astype(float)
    found = member.findings.get(channel) if member else None
    if found and found.band and found.kind == "impacts":
        band, highest = found.band, (_SHOWN_HARMONICS + 0.6) * found.frequency
    else:
        band = spectra.spikiest_band(old)
        highest = (band[1] - band[0]) / 2
    signals = [(old, theme.INK, "as recorded")]
    if member is not None and (member.window[channel] != case.window[channel]).any():
        signals.append((member.window[channel].astype(float), theme.BLUE, "counterfactual"))
    for signal, colour, label in signals:
        whole, bursts = spectra.spectrum(signal), spectra.envelope_spectrum(signal, band)
        plain.plot(*_thinned(whole, 0.5, rate), color=colour, lw=1, label=label)
        envelope.plot(*_thinned(bursts, highest, rate), color=colour, lw=1)
    titles = (
        f"Spectrum of {with_unit(case.channels[channel], case.physical_units[channel])}",
        f"Envelope spectrum of {case.hertz(band)}",
    )
    for panel, title in zip((plain, envelope), titles, strict=True):
        panel.set_title(title)
        panel.set_xlabel("frequency (Hz)")
        panel.margins(x=0)
        panel.set_ylim(0, 1.2 * panel.get_ylim()[1])
    if found and found.band and found.kind == "frequency band":
        plain.axvspan(*np.multiply(found.band, rate), color=theme.AMBER, alpha=0.2, lw=0)
        found = None
    _mark(plain if found and found.kind == "line" else envelope, case, found)


def _mark(panel: Axes, case: Case, found: Finding | None) -> None:
    """The named frequency with its harmonics, and the user's other orders for comparison."""
    marks, width = [], panel.get_xlim()[1]
    if found:
        hertz = found.frequency / case.clock[0]
        name = f" ({case.shaft.name(hertz)})" if case.shaft else ""
        marks.append((hertz, f"{number(hertz)} Hz{name}", theme.RED))
        for order in range(2, 1 + (_SHOWN_HARMONICS if found.band else 1 + found.harmonics)):
            if order * hertz < width:
                panel.axvline(order * hertz, color=theme.RED, lw=0.7, ls=":", zorder=1)
    for name, hertz in (case.shaft.lines if case.shaft else {}).items():
        if hertz < width and all(abs(hertz - at) > _LABELS_APART * width for at, *_ in marks):
            marks.append((hertz, name, theme.MUTED))
    for hertz, label, colour in marks:
        panel.axvline(hertz, color=colour, lw=0.9, ls="--", zorder=1)
        leftwards = hertz < marks[0][0] or hertz > 0.7 * width
        lower = colour == theme.MUTED and not leftwards and found is not None
        panel.annotate(
            label,
            (hertz, 0.85 if lower else 0.98),
            (-3 if leftwards else 3, 0),
            xycoords=panel.get_xaxis_transform(),
            textcoords="offset points",
            color=colour,
            ha="right" if leftwards else "left",
            va="top",
        )


def _thinned(lines: spectra.Spectrum, highest: float, rate: float) -> tuple[np.ndarray, np.ndarray]:
    """At most `_MOST_POINTS`, each the tallest of its neighbours, so that no line is lost."""
    count = int(np.searchsorted(lines.frequencies, highest, "right"))
    starts = np.arange(0, count, -(-count // _MOST_POINTS))
    return lines.frequencies[starts] * rate, np.maximum.reduceat(lines.amplitudes[:count], starts)
