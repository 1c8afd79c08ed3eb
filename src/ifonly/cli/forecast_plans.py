"""The options by which `ifonly forecast` asks for a plan."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from ifonly.data.names import names_in, one_or_many
from ifonly.errors import IfonlyError
from ifonly.text import as_option

Numbers = Annotated[str | None, Parameter(allow_leading_hyphen=True)]
ByControl = Annotated[list[str] | None, Parameter(allow_leading_hyphen=True)]
_ONLY_FOR = {
    "goal": ["probability", "bounds"],
    "maximize": ["most_steps", "least_gap", "longest", "safety"],
}


@Parameter(name="*", group="Planning")
@dataclass(frozen=True, kw_only=True)
class Planning:
    """The plan that earns most for all series, or the cheapest that takes one to a goal.

    Parameters
    ----------
    maximize
        Plan all series for this, counting what follows the horizon.
    price
        Of a unit before any discount: a number or a column. By default the one so named.
    unit_cost
        A number or a column.
    promotion_cost
        For each promoted step: a number, a column, or CONTROL=COST, repeated for each control.
    most_steps
        The most steps in which one series is promoted.
    least_gap
        The least steps between two promotions.
    longest
        The most steps in one promotion. With --least-gap, by default 1.
    safety
        From 0 to 1: how much each series' worst fifth of outcomes counts, in place of the mean.
    goal
        Plan the page's series for this least total, or for LOW,HIGH, a band at every step.
    probability
        Of reaching the goal. By default 0.8.
    vary
        The controls to plan. By default all, or for a goal the first that --do names, or the first.
    levels
        The settings allowed, separated by commas. With several controls, repeat CONTROL=LEVELS.
    bounds
        LOW,HIGH for the settings that may reach a goal.
    budget
        With --maximize, for all series together: the price cuts given away and promotion costs.
        With --goal, the total distance of the control from --rest.
    rest
        The setting that is no promotion, or CONTROL=SETTING. By default zero, or the regular price.
    """

    maximize: Literal["profit", "revenue"] | None = None
    price: str | None = None
    unit_cost: str | None = None
    promotion_cost: ByControl = None
    most_steps: int | None = None
    least_gap: int | None = None
    longest: int | None = None
    safety: float | None = None
    goal: Numbers = None
    probability: float | None = None
    vary: str | None = None
    levels: ByControl = None
    bounds: Numbers = None
    budget: float | None = None
    rest: ByControl = None

    def options(self) -> dict[str, Any]:
        """As `make_report` takes them."""
        given = {name: value for name, value in asdict(self).items() if value is not None}
        if not given:
            return {}
        if self.goal and self.maximize:
            raise IfonlyError("A plan is either for --goal or for --maximize. Choose one.")
        for name in given:
            needed = [kind for kind, own in _ONLY_FOR.items() if name in own] or list(_ONLY_FOR)
            if not given.keys() & needed:
                wanted = " or ".join(map(as_option, needed))
                raise IfonlyError(f"{as_option(name)} is for a plan. Give {wanted} too.")
        readers = dict.fromkeys(["goal", "levels", "bounds", "rest"], numbers_in)
        readers |= dict.fromkeys(["price", "unit_cost", "promotion_cost"], _money)
        for name in given.keys() & readers:
            option = as_option(name)
            named = [text.rpartition("=") for text in one_or_many(given[name])]
            values = {control: readers[name](text, option) for control, _, text in named}
            if len(values) < len(named) or ("" in values and len(values) > 1):
                raise IfonlyError(f"Give {option} once, or once for each control as CONTROL=VALUE.")
            given[name] = values.get("", values)
        if self.vary:
            given["control"] = names_in(given.pop("vary")) if self.maximize else given.pop("vary")
        if self.maximize:
            return {"optimizing": {"objective": given.pop("maximize"), **given}}
        return {"planning": given}


def numbers_in(text: str, option: str) -> Any:
    """One number, or a tuple of them."""
    try:
        numbers = tuple(float(part) for part in text.split(","))
    except ValueError:
        raise IfonlyError(f"{option} is {text!r}. Give numbers, separated by commas.") from None
    return numbers if len(numbers) > 1 else numbers[0]


def _money(text: str, option: str) -> Any:
    """A number, or else the name of a column."""
    try:
        return float(text)
    except ValueError:
        return text
