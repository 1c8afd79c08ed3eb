"""An explanation for people: as text, and as one offline page."""

from ifonly.counterfactuals.goals import Band
from ifonly.counterfactuals.result.explanation import FAULTS, Counterfactual, Explanation
from ifonly.storage.files import PathLike
from ifonly.text import text_table

EDIT_HEADER = (
    "Channel",
    "When",
    "Kind",
    "Measure",
    "Recorded",
    "Counterfactual",
    "Share of effect",
)
CHECK_NAMES = {
    "seams": "Steps and kinks between samples",
    "shapes": "Short shapes within each channel",
    "agreement": "Agreement between channels",
    "course": "Course of the whole window",
}


def edit_rows(member: Counterfactual) -> list[tuple[str, ...]]:
    """The table of edits, under EDIT_HEADER."""
    return [
        (
            edit.channel,
            edit.when.removeprefix("in ").removeprefix("at "),
            edit.kind,
            edit.measure,
            *edit.shown,
            f"{edit.share:.0%}",
        )
        for edit in member.edits
    ]


def text(result: Explanation) -> str:
    case, best = result.case, result.best
    said = f"the model says {case.says(case.verdict, case.confidence)}; the goal is {case.goal}."
    lines = [f"{case.name}: {said}" if case.name else said.replace("the", "The", 1)]
    lines = [result.sentence] if result.status == "already" else [*lines, result.sentence]
    if best is not None:
        table = text_table([EDIT_HEADER, *edit_rows(best)])
        lines += ["", *table, *(f"  {words}" for words in best.words), ""]
        lines.append(
            f"It changes {best.scores.changed:.1%} of the samples and goes "
            f"{best.scores.distance:.0%} of the distance to the nearest real window on target. "
            f"The result is stranger than {best.scores.strangeness:.0%} of real windows "
            f"(as recorded: {case.strangeness:.0%})."
        )
    lines += [f"{title}: {member.sentence}" for title, member in _alternatives(result)]
    if spot := result.blind_spot:
        lines.append(f"Blind spot ({FAULTS[str(spot.scores.fault)]}): {spot.sentence}")
    return "\n".join(lines)


def page(result: Explanation, path: PathLike | None) -> str:
    from ifonly.counterfactuals.result import plots
    from ifonly.report.html import render
    from ifonly.report.theme import svg

    case, best = result.case, result.best
    figures = {"signals": result.plot()}
    if best is not None:
        figures["front"] = plots.plot_front(result)
        if result.donor is not None:
            figures["donor"] = plots.plot_signals(case, best, donor=result.donor)
        if isinstance(case.target, Band) and len(case.verdict) > 1:
            figures["outputs"] = plots.plot_outputs(case, best)
    if result.blind_spot is not None:
        figures["blind_spot"] = result.blind_spot.plot()
    return render(
        "ifonly.counterfactuals",
        "explanation.html",
        path,
        result=result,
        case=case,
        best=best,
        drawings={name: svg(figure) for name, figure in figures.items()},
        alternatives=[(title, m, svg(m.plot())) for title, m in _alternatives(result)],
        members=plots.numbered(result),
        hidden=len({edit.channel for edit in result.edits}) - plots.MOST_PANELS,
        edit_header=EDIT_HEADER,
        edit_rows=edit_rows,
        check_names=CHECK_NAMES,
        faults=FAULTS,
    )


def _alternatives(result: Explanation) -> list[tuple[str, Counterfactual]]:
    both = (("The smallest edit", result.smallest), ("A firmer edit", result.firm))
    return [(title, member) for title, member in both if member and member is not result.best]
