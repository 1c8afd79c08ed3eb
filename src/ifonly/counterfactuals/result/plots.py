"""Pictures of an explanation: the signals, their past and spectra, the donor and the front."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ifonly.counterfactuals.result.case import Case
from ifonly.counterfactuals.result.counterfactual import Counterfactual
from ifonly.counterfactuals.result.explanation import Explanation
from ifonly.counterfactuals.result.page import MOST_PANELS, leading_finding
from ifonly.counterfactuals.result.spectrum_plots import draw_spectra
from ifonly.counterfactuals.result.vibration import vibrating
from ifonly.errors import IfonlyError, match_name
from ifonly.report import theme
from ifonly.text import with_unit

_CENTRED: dict[str, Any] = {"ha": "center", "va": "center_baseline"}
MOST_STEPS = 600  # beyond this the plot closes in on the edits
_SHOWN_PERIODS = 20


def plot_answer(result: Explanation, ax: Any = None) -> Figure:
    return _signals(result.case, result.best, ax)


def plot_edit(member: Counterfactual, ax: Any = None) -> Figure:
    return _signals(member.case, member, ax)


def plot_donor(result: Explanation, ax: Any = None) -> Figure:
    return _signals(result.case, result.best, ax, result.donor)


def plot_past(result: Explanation, ax: Any = None) -> Figure:
    """The channels that move together, from the unit's past up to the window."""
    case, member = result.case, result.best
    assert member is not None and member.movement is not None
    channels = member.movement.channels[:MOST_PANELS]
    return _panels(case, channels, 2, ax, lambda panel, channel: _draw_past(panel, member, channel))


def plot_spectra(result: Explanation, ax: Any = None, channel: str | None = None) -> Figure:
    case, best = result.case, result.best
    if not (names := [case.channels[place] for place in vibrating(case)]):
        raise IfonlyError("A spectrum needs a sample rate, and 128 samples or more that oscillate.")
    if channel is None:
        channel = next(
            (name for name in (best.channels if best else ()) if name in names), names[0]
        )
    place = case.channels.index(names[match_name(channel, names, "vibrating channel")])
    with theme.panels(1, 2, ax=ax, height=2.6) as (figure, (plain, envelope)):
        draw_spectra(plain, envelope, case, best, place)
        _legend(figure, plain, ax)
    return figure


def plot_vibration(result: Explanation) -> Figure:
    """The channel whose frequency the sentence names: its signal above its two spectra."""
    case, best = result.case, result.best
    assert best is not None
    channel = leading_finding(best)
    found = best.findings[channel]
    steps = max(MOST_STEPS, int(_SHOWN_PERIODS / found.frequency))
    stop = min(len(case.times), found.start + steps)
    with theme.panels(2, 2, height=3.9) as (figure, (signal, spare, plain, envelope)):
        spare.remove()
        grid = signal.get_gridspec()
        assert grid is not None
        signal.set_subplotspec(grid[0, :])
        draw_channel(signal, case, best, channel, slice(found.start, stop))
        signal.set_title(with_unit(case.channels[channel], case.physical_units[channel]))
        label_time(signal, case)
        draw_spectra(plain, envelope, case, best, channel)
        _legend(figure, signal, None)
    return figure


def _signals(
    case: Case, member: Counterfactual | None, ax: Any, donor: np.ndarray | None = None
) -> Figure:
    """A panel for each of the channels that matter; with a `donor`, that instead of the edit."""
    channels, steps = _shown_channels(case, member), _shown_steps(case, member)
    columns = 2 if len(channels) > 2 and steps.stop - steps.start <= 300 else 1

    def draw(panel: Axes, channel: int) -> None:
        draw_channel(panel, case, member, channel, steps, donor)

    return _panels(case, channels, columns, ax, draw)


def _panels(
    case: Case, channels: list[int], columns: int, ax: Any, draw: Callable[[Axes, int], None]
) -> Figure:
    rows = -(-len(channels) // columns)
    height = 0.9 + rows * (2.0 if rows == 1 else 1.45)
    with theme.panels(rows, columns, ax=ax, height=height, sharex=True) as (figure, axes):
        for panel, channel in zip(axes, channels, strict=False):
            draw(panel, channel)
            panel.set_title(with_unit(case.channels[channel], case.physical_units[channel]))
        for unused in axes[len(channels) :]:
            unused.set_visible(False)
        for panel in axes[len(channels) - columns : len(channels)]:
            panel.tick_params(labelbottom=True)
            label_time(panel, case)
        _legend(figure, axes[0], ax)
    return figure


def _legend(figure: Figure, panel: Axes, users_ax: Any) -> None:
    handles, labels = panel.get_legend_handles_labels()
    if users_ax is None:
        figure.legend(handles, labels, loc="outside upper right", ncols=len(labels))
    else:
        panel.legend(handles, labels, fontsize="small")


def _shown_channels(case: Case, member: Counterfactual | None) -> list[int]:
    """The edited channels by importance; without an edit, those furthest from normal."""
    if member is not None and member.edits:
        return [case.channels.index(name) for name in member.channels[:MOST_PANELS]]
    outside = np.ptp(case.window, axis=1) / case.scales
    if case.normal is not None:
        outside = np.abs(case.window - case.window.clip(*case.normal)).mean(1) / case.scales
    return np.argsort(-outside, kind="stable")[:MOST_PANELS].tolist()


def _shown_steps(case: Case, member: Counterfactual | None) -> slice:
    length = len(case.times)
    if length <= MOST_STEPS or member is None or not member.edits:
        return slice(0, length)
    start, stop = min(e.start for e in member.edits), max(e.stop for e in member.edits)
    around = max((stop - start) // 2, (MOST_STEPS - (stop - start)) // 2)
    return slice(max(0, start - around), min(length, stop + around))


def draw_channel(
    ax: Axes,
    case: Case,
    member: Counterfactual | None,
    channel: int,
    steps: slice,
    donor: np.ndarray | None = None,
    colour: str = theme.BLUE,
) -> None:
    """The normal range, the recorded signal, and the edit or the donor."""
    name, times = case.channels[channel], case.times[steps]
    width = 1.4 if len(times) <= 300 else 0.8
    if case.normal is not None:
        label = f"usual when the model says {case.goal}"
        ax.fill_between(
            times, *case.normal[:, channel, steps], color=theme.FAINT, lw=0, label=label
        )
    ax.plot(times, case.window[channel, steps], color=theme.INK, lw=width, label="as recorded")
    if donor is not None:
        ax.plot(times, donor[channel, steps], color=theme.GREEN, lw=width, label="the real window")
    if member is not None and member.edits:
        shown, half = np.zeros(len(case.times), bool), np.diff(case.times).min() / 2
        for index, edit in enumerate(edit for edit in member.edits if edit.channel == name):
            shown[max(edit.start - 1, 0) : edit.stop + 1] = True  # join the line at both ends
            ends = case.times[edit.start] - half, case.times[edit.stop - 1] + half
            if edit.frequency is None and edit.stop - edit.start < len(case.times):
                label = "" if index else "edited"
                ax.axvspan(*ends, color=theme.AMBER, alpha=0.2, lw=0, label=label)
        if donor is None:
            edited = np.where(shown, member.window[channel], np.nan)[steps]
            ax.plot(times, edited, color=colour, lw=1.5 * width, label="counterfactual")
    ax.margins(x=0.005)
    if times.dtype.kind in "iu":
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))


def _draw_past(ax: Axes, member: Counterfactual, channel: int) -> None:
    case, past, movement = member.case, member.case.past, member.movement
    assert past is not None and movement is not None and movement.anchor is not None
    name = "as recorded" if past.correction is None else "recorded, corrected"
    recorded, edited = (past.corrected(each)[channel] for each in (case.window, member.window))
    times = np.r_[past.times, case.times]
    if case.normal is not None:
        usual = past.corrected(case.normal)[:, channel].mean(1)
        ax.axhspan(*usual, color=theme.FAINT, lw=0, alpha=0.6, zorder=0)
    line = np.r_[past.levels[channel], recorded[0]]
    ax.plot(times[: len(line)], line, color=theme.MUTED, lw=1, label="earlier")
    ax.plot(case.times, recorded, color=theme.INK, label=name)
    steps = np.flatnonzero(edited != recorded)
    shown = slice(steps[0], steps[-1] + 1)
    ax.plot(case.times[shown], edited[shown], color=theme.BLUE, lw=1.8, label="counterfactual")
    then = past.when(movement.anchor, case.time_name, case.time_unit)
    ax.axvline(past.times[movement.anchor], color=theme.GREEN, ls="--", label=f"around {then}")
    ax.margins(x=0.005)


def label_time(ax: Axes, case: Case) -> None:
    if case.times.dtype.kind != "M":
        ax.set_xlabel(with_unit(case.time_name, case.time_unit))


def plot_front(result: Explanation, ax: Any = None) -> Figure:
    """The share changed against distance and, where the model gives it, against confidence."""
    members = result.members
    sides = {"distance": "distance"}
    if members[0].scores.confidence is not None:
        sides["confidence"] = f"confidence in {result.case.goal}"
    with theme.panels(1, len(sides), ax=ax, height=2.7) as (figure, axes):
        for panel, (score, label) in zip(axes, sides.items(), strict=True):
            for number, member in enumerate(members, start=1):
                layer = 12 if member is result.best else 10 - number / 10
                point = member.scores.changed, getattr(member.scores, score)
                colour = theme.BLUE if member is result.best else theme.MUTED
                panel.scatter(*point, s=230, color=colour, edgecolor="white", zorder=layer)
                above = layer + 0.05
                panel.text(*point, str(number), color="white", zorder=above, **_CENTRED)
            panel.set(xlabel="share of samples changed", title=label)
            panel.xaxis.set_major_formatter(PercentFormatter(1))
            panel.margins(0.12)
            panel.set_xlim(0, 1.15 * max(member.scores.changed for member in members))
            if score == "distance":
                panel.yaxis.set_major_formatter(PercentFormatter(1))
            else:
                panel.set_yticks([tick for tick in panel.get_yticks()[1:-1] if tick <= 1 + 1e-9])
    return figure


def plot_outputs(result: Explanation, ax: Any = None) -> Figure:
    """A forecaster's outputs before and after the edit, against the band."""
    case, member = result.case, result.best
    assert member is not None
    steps = np.arange(1, len(case.verdict) + 1)
    with theme.panels(ax=ax, height=2.5) as (figure, (panel,)):
        panel.plot(steps, case.verdict, "o-", color=theme.INK, label="from the recorded window")
        panel.plot(steps, member.verdict, "o-", color=theme.BLUE, label="from the counterfactual")
        ends = np.broadcast_to(np.reshape(case.target.ends(), (2, -1)), (2, len(steps)))
        panel.plot(steps, np.where(np.isinf(ends), np.nan, ends).T, "--", color=theme.GREEN, lw=1)
        limits = panel.get_ylim()
        panel.fill_between(
            steps, *ends.clip(*limits), color=theme.GREEN, alpha=0.12, label="the band"
        )
        panel.set(ylim=limits, xlabel="steps ahead", title="the model's output")
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        panel.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3)
    return figure
