"""Simulated shops whose sales under any plan of discounts are known."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.stats import nbinom

_WEEK = np.array([-0.15, -0.2, -0.1, 0.0, 0.2, 0.4, -0.15])  # from Monday
_AFTERMATH = np.array([0.4, 0.3, 0.2, 0.1])  # how carry-over spreads over the next days
_CROWDING = 40  # the negative binomial's shape


@dataclass(frozen=True)
class Shops:
    """Daily sales of one product. Demand wanders, and discounts come in campaigns of any depth.

    `history` has the columns unique_id, ds, y and control; `outcome` plays out what follows it.
    """

    count: int = 40
    days: int = 240
    level: float = 40.0  # units a day, about
    lift: float = 0.5  # in log sales, of a 30% discount; deeper ones bring less per point
    variety: float = 0.1  # standard deviation of the lift between shops
    weekend: float = 0.0  # share by which the lift is larger on Saturdays and Sundays
    carry_over: float = 0.0  # share of a lift that returns in the next four days, or is paid back
    reaction: float = 1.0  # how strongly a run of weak sales starts a campaign
    seed: int = 0

    @cached_property
    def _world(self) -> dict[str, np.ndarray]:
        rng, shape = np.random.default_rng(self.seed), (self.count, self.days)
        lifts = self.lift + self.variety * rng.normal(size=(self.count, 1))
        weeks = _WEEK * rng.uniform(0.5, 1.5, (self.count, 1))
        trend = np.log(self.level) + rng.normal(0, 0.8, (self.count, 1))
        trend = trend + rng.normal(0, 0.02, shape).cumsum(1)
        world = {"lifts": lifts, "weeks": weeks, "trend": trend}
        world |= {name: np.zeros(shape) for name in ("spell", "discount", "sales")}
        fast = slow = trend[:, 0]
        for day in range(self.days):
            spell = 0.8 * world["spell"][:, day - 1] + rng.normal(0, 0.1, self.count)
            running = world["discount"][:, day - 1]
            starts = rng.logistic(size=self.count) < 10 * self.reaction * (slow - fast) - 2.2
            depth = np.where(starts, rng.uniform(0.05, 0.4, self.count).round(3), 0)
            goes_on = (running > 0) & (rng.random(self.count) < 0.6)
            world["discount"][:, day] = np.where(goes_on, running, depth)
            usual = self._pattern(world, world["discount"], day)
            mean = np.exp(trend[:, day] + spell + usual)
            sales = rng.negative_binomial(_CROWDING, _CROWDING / (_CROWDING + mean))
            world["spell"][:, day], world["sales"][:, day] = spell, sales
            seen = np.log(sales + 0.5) - usual
            fast, slow = 0.6 * fast + 0.4 * seen, 0.95 * slow + 0.05 * seen
        return world

    def _pattern(self, world: dict[str, np.ndarray], discounts: np.ndarray, day: int) -> np.ndarray:
        """What the weekday and the discounts up to `day` add to log sales."""
        doses = np.tanh(discounts[:, max(day - 4, 0) : day + 1][:, ::-1] / 0.4) / np.tanh(0.75)
        felt = np.r_[1 + self.weekend * (day % 7 >= 5), self.carry_over * _AFTERMATH]
        return world["weeks"][:, day % 7] + world["lifts"][:, 0] * (doses @ felt[: doses.shape[1]])

    @property
    def history(self) -> pd.DataFrame:
        names = [f"shop {number:0{len(str(self.count))}}" for number in range(1, self.count + 1)]
        return pd.DataFrame(
            {
                "unique_id": np.repeat(names, self.days),
                "ds": np.tile(pd.date_range("2024-01-01", periods=self.days), self.count),
                "y": self._world["sales"].ravel(),
                "control": self._world["discount"].ravel(),
            }
        )

    def outcome(self, plan: np.ndarray, paths: int = 200) -> np.ndarray:
        """Sales under `plan` (days,), as (shops, paths, days). All plans share their luck."""
        world, rng, shape = self._world, np.random.default_rng([self.seed, 1]), (paths, self.count)
        discounts = np.hstack([world["discount"], np.tile(plan, (self.count, 1))])
        trend, spell, days = world["trend"][:, -1], world["spell"][:, -1], []
        for day in range(self.days, discounts.shape[1]):
            trend = trend + rng.normal(0, 0.02, shape)
            spell = 0.8 * spell + rng.normal(0, 0.1, shape)
            mean = np.exp(trend + spell + self._pattern(world, discounts, day))
            days.append(nbinom.ppf(rng.random(shape), _CROWDING, _CROWDING / (_CROWDING + mean)))
        return np.transpose(days)


@dataclass(frozen=True)
class Chain:
    """Weekly sales of some products in some stores, with any response that `lift` describes.

    `lift` turns all the discounts so far, as (stores, products, weeks), into what they add to log
    sales. Part of the luck is shared by the whole chain, and part by each product's stores.
    `history` has the columns unique_id, store, product, ds, y and control.
    """

    lift: Callable[[np.ndarray], np.ndarray]
    stores: int = 10
    products: int = 3
    weeks: int = 156
    shared: float = 0.08  # standard deviation of each kind of shared luck, in log sales
    together: bool = False  # whether all the series run the same campaigns
    seed: int = 0

    @cached_property
    def _world(self) -> dict[str, np.ndarray]:
        rng, shape = np.random.default_rng(self.seed), (self.stores, self.products)
        discounts, each = np.zeros((*shape, self.weeks)), () if self.together else shape
        for week in range(1, self.weeks):
            fresh = rng.uniform(0.08, 0.35, each).round(2) * (rng.random(each) < 0.15)
            goes_on = (discounts[..., week - 1] > 0) & (rng.random(each) < 0.65)
            discounts[..., week] = np.where(goes_on, discounts[..., week - 1], fresh)
        sizes = np.log(120) + rng.normal(0, 0.4, (*shape, 1))
        moods, luck = self._luck(rng, np.zeros((1, *shape)), self.weeks)
        sales = rng.poisson(np.exp(sizes + luck[0] + self.lift(discounts)))
        return {"discounts": discounts, "sizes": sizes, "moods": moods, "sales": sales}

    def _luck(
        self, rng: np.random.Generator, moods: np.ndarray, weeks: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The last of the lasting `moods` (paths, stores, products), and each week's luck."""
        paths, luck = len(moods), []
        for _ in range(weeks):
            by_product = rng.normal(0, 0.6 * self.shared, (paths, 1, self.products))
            moods = 0.8 * moods + rng.normal(0, 0.04, moods.shape) + by_product
            luck.append(moods + rng.normal(0, self.shared, (paths, 1, 1)))
        return moods, np.stack(luck, -1)

    @property
    def history(self) -> pd.DataFrame:
        store, product, week = np.indices(self._world["sales"].shape).reshape(3, -1)
        return pd.DataFrame(
            {
                "unique_id": store * self.products + product,
                "store": store,
                "product": product,
                "ds": pd.Timestamp("2022-01-03") + pd.to_timedelta(7 * week, "D"),
                "y": self._world["sales"].ravel(),
                "control": self._world["discounts"].ravel(),
            }
        )

    def outcome(self, plan: np.ndarray, paths: int = 200) -> np.ndarray:
        """Expected sales (series, paths, weeks) under `plan`, given luck that all plans share."""
        world, weeks = self._world, np.shape(plan)[-1]
        planned = np.broadcast_to(plan, (self.stores * self.products, weeks))
        discounts = np.dstack([world["discounts"], planned.reshape(self.stores, -1, weeks)])
        rng = np.random.default_rng([self.seed, 1])
        _, luck = self._luck(rng, world["moods"].repeat(paths, 0), weeks)
        sales = np.exp(world["sizes"] + luck + self.lift(discounts)[..., -weeks:])
        return sales.reshape(paths, -1, weeks).swapaxes(0, 1)
