"""Lays an explanation out: the finding and one figure, with all else folded away."""

from ifonly.counterfactuals.result.counterfactual import FAULTS, Counterfactual
from ifonly.counterfactuals.result.explanation import Explanation
from ifonly.counterfactuals.result.story import of_one_frequency
from ifonly.counterfactuals.result.vibration import vibrating
from ifonly.report.blocks import Chart, Section, Table, Text, Tile
from ifonly.text import counted, joined, number, percent

MOST_PANELS = 4
_PRINTED_ROWS, _LISTED_CHANNELS, _SUBSTITUTED, _MOST_SPECTRA = 5, 5, 3, 3
_CHECK_NAMES = {
    "seams": "Steps and kinks between samples",
    "shapes": "Short shapes within each channel",
    "agreement": "Agreement between channels",
    "course": "Course of the whole window",
}


def tiles(result: Explanation) -> list[Tile]:
    case, best, margin = result.case, result.best, result.smallest
    if best is None:
        return []
    scores, clears = best.scores, bool(result.clearance and result.clearance.clears)
    worth = "clears the alarm" if clears else "only turns the verdict"
    if not case.goal.is_class:
        worth = "well inside the band" if clears else "only just reaches the band"
    if scores.score is None or case.threshold is None:
        said = best.says
    else:
        said, worth = case.says(best.verdict, None), f"{case.against(scores.score)}; {worth}"
    where = f"in {len(best.channels)} of {counted(len(case.channels), 'channel')}"
    shown = [
        Tile("After the edit", said, worth, "good" if clears else "caution"),
        Tile("Samples changed", percent(scores.changed), where),
    ]
    if margin and margin is not best and margin.scores.distance < scores.distance:
        part = percent(margin.scores.distance / scores.distance)
        shown.append(Tile("The model's margin", part, "as large an edit just turns the verdict"))
    recorded = f"of real windows; as recorded, {percent(case.strangeness)}"
    return [*shown, Tile("Stranger than", percent(scores.strangeness), recorded)]


def sections(result: Explanation) -> list[Section]:
    best = result.best
    parts = [_finding(result), _edits(best) if best else None, _spectra(result), _margin(result)]
    parts += [_blind_spot(result), _front(result), _donor(result)]
    parts += [_believability(best)] if best else []
    search = Text(
        f"Method {result.method}; {counted(result.rows, 'model row')} in "
        f"{counted(result.calls, 'call')}. A counterfactual shows what the model responds to. "
        "It does not prove a physical cause."
    )
    return [*filter(None, parts), Section("The search", [search], folded=True)]


def _finding(result: Explanation) -> Section:
    case, best = result.case, result.best
    caption = f"The grey range holds 90% of the real windows for which the model says {case.goal}."
    caption = "" if case.normal is None else caption
    if best is None:
        return Section("The window", [Chart("plot_answer", caption)])
    if (hidden := len(best.channels) - MOST_PANELS) > 0:
        caption += f" The edit has {counted(hidden, 'more channel')}, listed below."
    chart = Chart("plot_answer", caption)
    if best.findings:
        chart = Chart("plot_vibration", _ABOUT_SPECTRA)
    elif _anchored(best) and case.past is not None:
        if case.past.correction is not None:
            caption += (
                " This figure's readings are corrected to one operating point. "
                "Those in the tables and figures below are raw."
            )
        chart = Chart("plot_past", caption)
    return Section("The change", [chart, *_remarks(result)], printed=True)


_ABOUT_SPECTRA = (
    "The spectrum shows where the vibration's energy lies. The envelope spectrum shows how often "
    "it comes in bursts, within the band that is named above it."
)


def _anchored(member: Counterfactual) -> bool:
    return member.movement is not None and member.movement.anchor is not None


def _remarks(result: Explanation) -> list[Text]:
    """What the reader must know before acting on the sentence."""
    clearance, remarks = result.clearance, []
    if clearance is None or result.best is None:
        return []
    rivals = [(name, clearance.substitutes.get(name)) for name in result.best.channels]
    swaps = [
        f"{joined(others, 'or', _LISTED_CHANNELS)} in place of {name}"
        for name, others in rivals
        if others
    ]
    if swaps:
        told = "; ".join(swaps[:_SUBSTITUTED])
        if len(swaps) > _SUBSTITUTED:
            told += f"; likewise for {len(swaps) - _SUBSTITUTED} more"
        remarks.append(Text(f"Other channels would serve as well: {told}.", "note"))
    if clearance.all_or_nothing:
        told = "The model answers only yes or no, so it cannot tell how firm this verdict is."
        remarks.append(Text(told, "caution"))
    if clearance.within_noise:
        told = (
            "The model's verdict turns on a change that is smaller than the sensors' noise, "
            "so noise alone may set or clear this alarm."
        )
        remarks.append(Text(told, "caution"))
    return remarks


def _edits(best: Counterfactual) -> Section:
    """The terminal shows the first few rows."""
    case, table = best.case, best.edit_table()
    first, rest = table.rows[:_PRINTED_ROWS], table.rows[_PRINTED_ROWS:]
    blocks: list[Text | Table | Chart | Section] = [table._replace(rows=first)]
    if rest:
        share = percent(sum(edit.share for edit in best.edits[_PRINTED_ROWS:]))
        more = counted(len(rest), "more edit")
        blocks.append(Text(f"Not in these rows: {more}, with {share} of the effect.", "muted"))
        blocks.append(Section(f"The {more}", [table._replace(rows=rest)], folded=True))
    blocks += [Text(words, "note") for words in best.words[:_PRINTED_ROWS]]
    if unprinted := [Text(words, "note") for words in best.words[_PRINTED_ROWS:]]:
        blocks.append(Section("More in the method's own words", unprinted, folded=True))
    if not case.goal.is_class and len(case.verdict) > 1:
        blocks.append(Chart("plot_outputs"))
    if _anchored(best) and not best.findings:
        blocks.append(Chart("plot_answer", "The window alone, sample by sample."))
    return Section("The edit in numbers", blocks, folded=True, printed=True)


def _spectra(result: Explanation) -> Section | None:
    case, best = result.case, result.best
    names = [case.channels[channel] for channel in vibrating(case)]
    if best:
        led = [case.channels[leading_finding(best)]] if best.findings else []
        names = [name for name in best.channels if name in names and name not in led]
    charts = [Chart("plot_spectra", options={"channel": name}) for name in names[:_MOST_SPECTRA]]
    if not charts:
        return None
    about = None if best and best.findings else Text(_ABOUT_SPECTRA, "muted")
    return Section(f"Spectra of {joined(names[:_MOST_SPECTRA])}", [about, *charts], folded=True)


def leading_finding(member: Counterfactual) -> int:
    """The channel whose frequency the sentence names."""
    return member.case.channels.index(of_one_frequency(member.edits)[0].channel)


def _margin(result: Explanation) -> Section | None:
    """Beside an answer that clears, the smallest edit; beside the smallest, a firmer one."""
    best, smallest, firm = result.best, result.smallest, result.firm
    if smallest and smallest is not best:
        member, title = smallest, "The model's margin"
        about = "This is the least that turns the verdict. It measures the model, not the fault."
    elif firm and firm is not best:
        member, title, about = firm, "A firmer edit", ""
    else:
        return None
    about += f" It changes {percent(member.scores.changed)} of the samples."
    if best is None:
        return Section(title, [Text(f"{title}: {member.sentence}")], printed=True)
    return Section(title, [Text(member.sentence), Text(about.strip(), "muted")], folded=True)


def _blind_spot(result: Explanation) -> Section | None:
    if (spot := result.blind_spot) is None:
        return None
    warning = (
        f"Blind spot: this edit turns the verdict, but {FAULTS[str(spot.scores.fault)]}. "
        "It tells of the model, not of the machine."
    )
    blocks = Text(warning, "caution"), Text(spot.sentence), Chart("plot_edit", of=spot)
    return Section(
        "A blind spot of the model", blocks, folded=result.found, printed=not result.found
    )


def _donor(result: Explanation) -> Section | None:
    if result.donor is None:
        return None
    caption = (
        f"{result.donor_name}, drawn on this window's time axis. "
        "A borrowed stretch may be shifted, filtered or weakened to fit."
    )
    title = "The real window that it borrowed most from"
    return Section(title, [Chart("plot_donor", caption)], folded=True)


def _front(result: Explanation) -> Section | None:
    if result.best is None or len(result.members) < 2:
        return None
    rows, roles = [], {result.smallest: "margin", result.best: "answer"}
    for place, member in enumerate(result.members, start=1):
        scores, name = member.scores, f"{place} {roles.get(member, '')}".strip()
        shares = percent(scores.changed), percent(scores.distance), percent(scores.strangeness)
        label = Text(name, "good") if member is result.best else name
        channels = joined(member.channels, most=_LISTED_CHANNELS)
        rows.append((label, channels, member.says, scores.segments, *shares))
    figures = "Segments", "Changed", "Distance", "Stranger than"
    table = Table(("", "Channels", "The model says", *figures), rows, len(figures))
    caption = (
        "Changing more buys a shorter distance or a firmer verdict. Blue is the answer. "
        "A distance of 100% is that to the nearest real window on target."
    )
    return Section("Other edits that work", [Chart("plot_front", caption), table], folded=True)


def _believability(best: Counterfactual) -> Section:
    about = (
        "Each check ranks the whole edited window, untouched places too, among real windows. "
        "An edit may leave an odd place as odd as it was, so a high rank can be the recorded "
        f"window's own: that was stranger than {percent(best.case.strangeness)} of them."
    )
    scores = best.scores
    rows = [(_CHECK_NAMES[check], percent(rank)) for check, rank in scores.checks.items()]
    rows.append(("All checks together", percent(scores.strangeness)))
    own = [f"{name.replace('_', ' ')} {number(value)}" for name, value in scores.extra.items()]
    blocks = [
        Text(about, "muted"),
        Table(("Check", "Stranger than this share of real windows"), rows, 1),
        Text(f"The method's own figures: {joined(own)}.", "muted") if own else None,
    ]
    return Section("How believable it is", blocks, folded=True)
