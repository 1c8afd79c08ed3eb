"""A plant's channels with their equations, in and out of physical units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.signal import lfilter
from scipy.sparse.csgraph import connected_components

from ifonly.data.regimes import Regimes
from ifonly.data.stretches import Stretches
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError
from ifonly.models.constraints import Constraints, position_of
from ifonly.models.dynamics.equations import Equations
from ifonly.models.dynamics.learning import learn
from ifonly.progress import Progress

FEWEST_ROWS = 100
_SHORTEST_REACH, _LONGEST_REACH = 16, 32  # lags, where the history is long enough for them
_FOLDS = 5
_FIRM = 0.3  # the strength of a link that can close a loop
_MIRROR = 0.8  # the strength of a link by which one channel all but copies another
_CHANCE_LINK = 30.0  # the further price of a driver that does nothing but wander
_QUIETEST = 1e-3  # the least surprise that is believed, in a channel's spreads
_OPEN = [[-np.inf], [np.inf]]
_SETTING_SLACK = 0.02  # of a setting's range


@dataclass(frozen=True)
class Link:
    """One channel's hold on another.

    Attributes
    ----------
    delay
        Steps until the driven channel starts to respond.
    gain
        How far it then moves, at its furthest, for a step of one unit in the driver.
    strength
        The size of that response to the driver's normal movement, in the driven one's spreads.
    certain
        False for an instant link that fits the records about as well the other way round.
    """

    driver: str
    driven: str
    delay: int
    gain: float
    strength: float
    certain: bool


@dataclass(frozen=True, eq=False)
class Dynamics:
    """How a plant's channels drive each other. Rows are (steps, channels).

    Standard units are a channel's spreads about the level that the settings explain. Settings and
    on/off channels are `held`: they take any course within the range seen, with no surprise.
    """

    channels: tuple[str, ...]
    regimes: Regimes
    scales: np.ndarray  # (channels,) in physical units
    held: np.ndarray  # (channels,)
    seen: np.ndarray  # (2, channels) the lowest and highest normal readings, in standard units
    values: np.ndarray  # (101, channels) percentiles of the physical readings
    wander: np.ndarray  # (channels,) the share of the variance that is too slow to be learnt
    equations: Equations
    noise: np.ndarray  # (channels,) the spread of held-out surprises, in standard units
    reach: int  # the longest lag that was tried
    undecided: set[tuple[int, int]]  # (driver, driven) that fit about as well the other way
    known: np.ndarray  # (driven, driver) links that the user stated
    reversible: np.ndarray  # (driven, driver) links whose direction only the records give

    @classmethod
    def learn(
        cls, history: Stretches, like: Windows, constraints: Constraints, progress: Progress
    ) -> tuple["Dynamics", np.ndarray]:
        """The dynamics, and each row's held-out surprises: NaN for the first rows of a run."""
        rows, names = history.rows.astype(float), like.channels
        usual_run = int(np.median(np.bincount(history.run)[history.run])) if len(rows) else 0
        reach = int(np.clip(like.length // 3, _SHORTEST_REACH, _LONGEST_REACH))
        reach = max(min(reach, usual_run // 3, len(rows) // 40), 1)
        if len(at := np.flatnonzero(history.age >= reach)) < FEWEST_ROWS:
            raise IfonlyError(
                f"There are {len(at)} rows of normal running to learn the plant from. Give a "
                f"reference with {FEWEST_ROWS} at the very least, and thousands if you can."
            )
        settings = [names.index(name) for name in like.settings]
        regimes = Regimes.from_values(rows.T[None], settings, like.directions())
        centred = rows - _centres(regimes, rows)
        low, high = rows.min(0), rows.max(0)
        two_valued = ((rows == low) | (rows == high)).all(0)
        held = two_valued & (low == 0) & np.isin(high, (1, 100))  # on and off
        held[settings] = True
        constant = (regimes.constant & ~held) | (low == high)
        rounding = np.array([_resolution(column) for column in rows.T]) / np.sqrt(12) * ~held
        scales = np.maximum(centred.std(0), rounding)
        scales = np.where(constant, np.maximum(np.abs(high), 1), scales)
        standard = centred / scales
        folds = history.folds(_FOLDS)
        levels = np.array([standard[folds == fold].mean(0) for fold in np.unique(folds)])
        wander = np.where(held, 0, levels.var(0)).clip(max=1)
        allowed, known = _rules(constraints, names, held | constant, constant)
        # What moves only a few times in the whole history goes along with much else by chance.
        prices = np.where(allowed, 2 * np.log(len(names)) + _CHANCE_LINK * wander, np.inf)
        prices[known] = -1e3
        equations, held_out, undecided = learn(standard, at, folds[at], reach, prices, progress)
        # The user settles a link's direction by stating it, or by ruling out its reverse.
        reversible = allowed.T & ~known
        undecided = {(i, j) for i, j in undecided if reversible[j, i]}
        undecided = {link for link in undecided if equations.delay(*link) == 0}
        seen = np.array([standard.min(0), standard.max(0)])
        held_out[:, held] = 0
        noise = np.where(
            held, _SETTING_SLACK * np.ptp(seen, axis=0), np.sqrt((held_out**2).mean(0))
        )
        surprises = np.full(rows.shape, np.nan)
        surprises[at] = held_out
        dynamics = cls(
            channels=names,
            regimes=regimes,
            scales=scales,
            held=held,
            seen=seen,
            values=np.percentile(rows, np.arange(101), axis=0, method="nearest"),
            wander=wander,
            equations=equations,
            noise=noise.clip(np.maximum(rounding / scales, _QUIETEST)),
            reach=reach,
            undecided=undecided,
            known=known,
            reversible=reversible,
        )
        return dynamics, surprises

    def standard(self, rows: np.ndarray) -> np.ndarray:
        return (rows - _centres(self.regimes, rows)) / self.scales

    def changed(self, rows: np.ndarray, change: np.ndarray) -> np.ndarray:
        """Physical rows after a change in standard units. Unchanged readings stay bit for bit."""
        moved = rows + change * self.scales
        moved += _centres(self.regimes, moved) - _centres(self.regimes, rows)
        moved = self.regimes.directions.wrapped(moved.T).T
        # A reading at which the history rests now and then, and which it never passes, is a stop.
        low, high = np.where(
            self.values[[0, -1]] == self.values[[1, -2]], self.values[[0, -1]], _OPEN
        )
        moved = moved.clip(np.minimum(low, rows), np.maximum(high, rows))
        return np.where((low == high) & (moved != rows), low, moved)

    def beyond(self, standard: np.ndarray) -> np.ndarray:
        """How far each reading lies outside the range that normal running covered."""
        return standard - standard.clip(*self.seen)

    def surprises(self, standard: np.ndarray) -> np.ndarray:
        """What each reading shows beyond its drivers and its own past, in multiples of `noise`."""
        found = self.equations.surprises(standard)
        return np.where(self.held, self.beyond(standard), found) / self.noise

    def replay(
        self, standard: np.ndarray, surprises: np.ndarray, fixed: np.ndarray | bool = False
    ) -> np.ndarray:
        """The rows that other surprises would have led to. `fixed` readings stay as they are."""
        settable = self.held & ~np.asarray(fixed)
        rows = np.where(settable, standard.clip(*self.seen) + surprises * self.noise, standard)
        rows = self.equations.replay(rows, surprises * self.noise, self.held | fixed)
        return np.where(np.abs(rows - standard) < 1e-9, standard, rows)

    def alone(self, channel: int, surprises: np.ndarray) -> np.ndarray:
        """How some surprises of one channel move it, if its drivers stay as they were."""
        memory = [1.0] if self.held[channel] else self.equations.response(channel, channel)
        return lfilter([self.noise[channel]], memory, surprises)

    @cached_property
    def loops(self) -> np.ndarray:
        """A number for each channel, shared by those that act on each other through firm links."""
        place = {name: i for i, name in enumerate(self.channels)}
        firm = np.zeros((len(place), len(place)), bool)
        for link in self.links:
            firm[place[link.driver], place[link.driven]] = link.strength >= _FIRM
        return connected_components(firm, connection="strong")[1]

    @cached_property
    def doubtful(self) -> list[Link]:
        """The links that may run the other way.

        A channel that mirrors another shows that the plant's controllers act between readings.
        There, any firm instant link may be a controller's law read backwards, however well it fits.
        """
        place = {name: i for i, name in enumerate(self.channels)}
        fast = any(not link.certain and link.strength >= _MIRROR for link in self.links)
        return [
            link
            for link in self.links
            if self.reversible[place[link.driven], place[link.driver]]
            and (not link.certain or (fast and link.delay == 0 and link.strength >= _FIRM))
        ]

    @cached_property
    def links(self) -> list[Link]:
        """Every link, the strongest first."""
        found, step = [], np.ones(2 * self.reach + 1)
        for driven, drivers in enumerate(self.equations.drivers):
            for driver in drivers[drivers >= 0]:
                taps = -self.equations.response(driver, driven)
                course = lfilter(taps, self.equations.response(driven, driven), step)
                peak = float(course[np.abs(course).argmax()])
                link = Link(
                    self.channels[driver],
                    self.channels[driven],
                    delay=self.equations.delay(driver, driven),
                    gain=float(peak * self.scales[driven] / self.scales[driver]),
                    strength=abs(peak),
                    certain=(driver, driven) not in self.undecided,
                )
                found.append(link)
        return sorted(found, key=lambda link: -link.strength)


def _centres(regimes: Regimes, rows: np.ndarray) -> np.ndarray:
    """Each reading's level in its regime. A setting keeps one level, so as to drive others."""
    centres = np.array(regimes.centre_and_scale(rows.T)[0].T)
    centres[:, regimes.settings] = regimes.centres.mean(0)[regimes.settings]
    return centres


def _resolution(readings: np.ndarray) -> float:
    """The smallest step between readings. A coarse channel's flips are no news."""
    steps = np.diff(np.unique(readings))
    return float(steps.min()) if len(steps) else 0.0


def _rules(
    constraints: Constraints, names: tuple[str, ...], undriven: np.ndarray, constant: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Masks of (driven, driver): the links that may exist, and those that are known to."""

    def place(channel: str | int, option: str) -> int:
        return position_of(channel, names, option)

    allowed = ~undriven[:, None] & ~constant & ~np.eye(len(names), dtype=bool)
    allowed[[place(name, "inputs") for name in constraints.inputs]] = False
    for driver, driven in constraints.no_links:
        allowed[place(driven, "no_links"), place(driver, "no_links")] = False
    known = np.zeros_like(allowed)
    for link in constraints.links:
        driver, driven = (place(name, "links") for name in link)
        if not allowed[driven, driver]:
            raise IfonlyError(
                f"The link from {names[driver]!r} to {names[driven]!r} cannot be learnt: it is in "
                "no_links too, or it leads to an input, a setting or a switch, or one of the two "
                "never varied. Take it out of links."
            )
        known[driven, driver] = True
    return allowed, known
