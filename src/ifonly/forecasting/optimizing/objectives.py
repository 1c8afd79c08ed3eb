"""What a step is worth, and what it spends: profit, revenue, or a function of the user's."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ifonly.data.roles import find
from ifonly.errors import IfonlyError, cause, listing, match_name
from ifonly.forecasting.inputs.controls import departs, is_price
from ifonly.forecasting.inputs.dataset import History, read_feature
from ifonly.text import exact

# Of some series' positions, their target (series, any, steps) and controls (..., controls).
ByStep = Callable[[np.ndarray, np.ndarray, np.ndarray], Any]
_DISCOUNT = re.compile("discount|markdown|rebate|rabatt", re.IGNORECASE)


class Objective(NamedTuple):
    name: str
    value: ByStep
    spend: ByStep
    explained: str  # both, in words
    free: list[int]  # the planned controls for which profit is charged nothing


@dataclass(frozen=True)
class Terms:
    """All that an objective may name."""

    history: History
    covariates: np.ndarray  # (series, steps, covariates)
    planned: list[int]
    rest: np.ndarray  # (series, controls)

    def column(self, name: Any, among: Any = True) -> ByStep:
        """A control or covariate by step. Any other column holds its last value, `among` rows."""
        history, names = self.history, self.history.names
        if (name := history.panel.column(name)) in names.controls:
            return lambda rows, y, controls: controls[..., names.controls.index(name)]
        values = read_feature(history.panel, name)
        if name in names.covariates:
            ahead = self.covariates[:, None, :, names.covariates.index(name)]
            return _fixed(ahead.astype(float) if values.dtype.kind == "f" else ahead)
        last = values.where(values.notna() & among).groupby(history.series).last()
        if (blank := (last := last.fillna(values.groupby(history.series).last())).isna()).any():
            raise IfonlyError(f"Series {listing(history.ids[blank], 5)} has no {name!r}: fill it.")
        return _fixed(last.to_numpy()[:, None, None])

    def money(self, given: Any, what: str, among: Any = True) -> ByStep:
        """From a number, a column's name, or a mapping by id."""
        ids = self.history.ids
        if isinstance(given, str):
            if self.history.panel.series(given).dtype.kind not in "biuf":
                raise IfonlyError(f"The {what}'s column {given!r} must hold numbers: convert it.")
            return self.column(given, among)
        if isinstance(given, Mapping | pd.Series):
            if missing := [name for name in ids if name not in given]:
                raise IfonlyError(f"Series {listing(missing, 5)} has no {what}: give one.")
            amounts = [given[name] for name in ids]
        else:
            amounts = [given] * len(ids)
        if not all(isinstance(amount, Real) and 0 <= float(amount) < np.inf for amount in amounts):
            raise IfonlyError(
                f"The {what} is a number from 0 up, a column's name, or numbers by series id."
            )
        return _fixed(np.array(amounts, float)[:, None, None])

    def function(self, function: Any, what: str) -> ByStep:
        """The user's own: the target comes first, and all else by name."""
        controls = self.history.names.controls
        try:
            _, *wanted = inspect.signature(function).parameters.values()
        except (TypeError, ValueError):
            example = f"lambda y, {_identifier(controls[0])}: ..."
            raise IfonlyError(f"The {what} must be a function such as {example}") from None
        columns = {_identifier(name): name for name in self.history.panel.table}
        readers: dict[str, ByStep] = {}
        for place, parameter in enumerate(wanted):
            name = parameter.name
            if parameter.kind is parameter.VAR_KEYWORD:
                readers |= {
                    str(c): self.column(c) for c in controls if _identifier(c) not in readers
                }
            elif name in columns or name.lower() in columns:
                readers[name] = self.column(columns.get(name) or columns[name.lower()])
            elif name == "step":
                readers[name] = lambda rows, y, controls: np.arange(1, y.shape[-1] + 1)
            elif parameter.default is not parameter.empty:
                continue
            elif place == 0 and len(controls) == 1:
                readers[name] = self.column(controls[0])
            else:
                match_name(name, [*columns, "step"], f"argument of the {what}")

        def checked(rows: np.ndarray, y: np.ndarray, controls: np.ndarray) -> np.ndarray:
            named = {name: read(rows, y, controls) for name, read in readers.items()}
            try:
                values = np.asarray(function(y, **named), float)
                if values.ndim < y.ndim:
                    raise ValueError(f"it gave the shape {values.shape} for {y.shape}")
                values = np.broadcast_to(values, y.shape)
            except Exception as error:
                raise IfonlyError(
                    f"The {what} failed ({cause(error)}). It takes arrays and gives a number for "
                    "each of their entries: use np.where and np.maximum, and do not sum."
                ) from error
            if not np.isfinite(values).all():
                raise IfonlyError(f"The {what} gave NaN or infinity: give a finite penalty.")
            return values

        return checked


def read_objective(
    terms: Terms, objective: Any, price: Any, unit_cost: Any, promotion_cost: Any, spend: Any
) -> Objective:
    """`objective` is "profit", "revenue" or a function. The rest are None where not given."""
    fees, fees_told = _fees(terms, promotion_cost)
    controls, free = terms.history.names.controls, []
    if isinstance(objective, str):
        name = ["profit", "revenue"][match_name(objective, ["profit", "revenue"], "objective")]
        if (unit_cost is None) == (name == "profit"):
            raise IfonlyError(
                "Profit needs the cost of a unit: give unit_cost (--unit-cost), if only 0."
                if name == "profit"
                else "Revenue takes no unit cost: leave it out, or maximize profit."
            )
        paid, formula, priced = _paid(terms, price)
        cost = terms.money(0 if unit_cost is None else unit_cost, "unit cost")
        charged = name == "profit"

        def value(rows: np.ndarray, y: np.ndarray, controls: np.ndarray) -> np.ndarray:
            at = rows, y, controls
            return y * (paid(*at) - cost(*at)) - charged * fees(*at)

        def spent(rows: np.ndarray, y: np.ndarray, controls: np.ndarray) -> np.ndarray:
            cut = paid(rows, y, terms.rest[rows, None, None]) - paid(rows, y, controls)
            return y * np.maximum(cut, 0) + fees(rows, y, controls)

        if charged:
            formula = f"({formula} − {_told(unit_cost, 'unit cost')})"
            formula += f", less {fees_told}" if fees_told else ""
            free = [j for j in terms.planned if controls[j] not in priced and not fees_told]
        explained = f"{name.capitalize()} is {terms.history.names.target} × {formula}."
        spending = "the price cuts given away" + (" and promotion costs" if fees_told else "")
    else:
        if price is not None or unit_cost is not None:
            raise IfonlyError(
                "A price and a unit cost are for 'profit': put them in your function."
            )
        name, own = "the objective", terms.function(objective, "objective")

        def value(rows: np.ndarray, y: np.ndarray, controls: np.ndarray) -> np.ndarray:
            return own(rows, y, controls) - fees(rows, y, controls)

        def spent(rows: np.ndarray, y: np.ndarray, controls: np.ndarray) -> np.ndarray:
            if fees_told:
                return fees(rows, y, controls)
            return np.abs(controls - terms.rest[rows, None, None])[..., terms.planned].sum(-1)

        explained = f"The objective is your function{f', less {fees_told}' if fees_told else ''}."
        spending = "promotion costs" if fees_told else "the controls' distance from rest"
    if spend is not None:
        spending = "your function"
    counted = spent if spend is None else terms.function(spend, "spend")
    return Objective(name, value, counted, f"{explained} Spending counts {spending}.", free)


def _paid(terms: Terms, price: Any) -> tuple[ByStep, str, list[Any]]:
    """What a customer pays for a unit, how that is reckoned, and from which columns."""
    history, controls = terms.history, terms.history.names.controls
    if price is None:
        named = [name for name in controls if is_price(name)]
        price = named[0] if len(named) == 1 else find(history.panel.table, "price")
        if price is None:
            raise IfonlyError("Give the price of a unit (--price): a number, or a column's name.")
    resting = ~departs(history.controls.to_numpy(), terms.rest[history.series]).any(1)
    listed, told = terms.money(price, "price", resting), _told(price, "price")
    own = history.panel.column(price) if isinstance(price, str) else None
    name = next((name for name in controls if name != own and _is_discount(history, name)), None)
    if name is None:
        return listed, told, [own]
    if history.table[name].max() > 1 and history.unit_of(name) != "%":
        raise IfonlyError(
            f"{name!r} could be money or per cent: write it as a share, such as 0.2, or as 20%."
        )
    whole, discount = 100 if history.unit_of(name) == "%" else 1, terms.column(name)
    told = f"{told} × (1 − {name})"
    return (lambda *at: listed(*at) * (1 - discount(*at) / whole)), told, [own, name]


def _is_discount(history: History, name: Any) -> bool:
    """By its name, or as the only control if that is a share which rests at zero."""
    values = history.table[name]
    share = values.min() == 0 and (values.max() < 1 or history.unit_of(name) == "%")
    named = _DISCOUNT.search(str(name)) and not values.isin([0, 1]).all()
    return bool(named or (share and len(history.names.controls) == 1))


def _fees(terms: Terms, given: Any) -> tuple[ByStep, str]:
    """The cost of promoting: for any promoted step, or by control."""
    if given is None:
        return (lambda *at: 0.0), ""
    controls, step = terms.history.names.controls, terms.history.step_name
    if isinstance(given, Mapping) and given and not any(key in terms.history.ids for key in given):
        parts = [([match_name(name, controls, "control")], fee) for name, fee in given.items()]
        told = " and ".join(
            f"{_told(fee, 'cost')} for each {step} with {name}" for name, fee in given.items()
        )
    else:
        parts = [(terms.planned, given)]
        told = f"{_told(given, 'promotion cost')} for each promoted {step}"
    fees = [(which, terms.money(fee, "promotion cost")) for which, fee in parts]

    def total(rows: np.ndarray, y: np.ndarray, controls: np.ndarray) -> Any:
        away = departs(controls, terms.rest[rows, None, None])
        return sum(fee(rows, y, controls) * away[..., which].any(-1) for which, fee in fees)

    return total, told


def _fixed(values: np.ndarray) -> ByStep:
    return lambda rows, y, controls: values[rows]


def _told(given: Any, what: str) -> str:
    if isinstance(given, Mapping | pd.Series):
        return f"its {what}"
    return given if isinstance(given, str) else exact(given)


def _identifier(name: Any) -> str:
    return name if str(name).isidentifier() else re.sub(r"\W+", "_", str(name)).strip("_").lower()
