"""Chooses each channel's drivers, and the direction of links that act within one step.

Both minimise one cost: the log of the squares left, plus a price for each term (an extended BIC).
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

MOST_TERMS = 24
_CREDITED_ROWS = 5000  # with more, links that are real but too weak to matter would all count
_UNDECIDED = 6.0  # a difference in cost that does not settle a link's direction


class Choice(NamedTuple):
    columns: np.ndarray
    cost: float


@dataclass(frozen=True, eq=False)
class Candidates:
    """The terms that may explain one channel. Column `k` is `sources[k]` at `lags[k]` steps ago.

    The lags of one source lie side by side, rising from 0.
    """

    target: int
    sources: np.ndarray
    lags: np.ndarray
    gram: np.ndarray  # the columns' covariances
    rows: int
    entry: np.ndarray  # (channels,) the price of each as a driver; infinite where it may not be one
    _chosen: dict[frozenset[int], Choice] = field(default_factory=dict, init=False)

    def among(self, channels: Collection[int]) -> "Candidates":
        kept = np.flatnonzero(np.isin(self.sources, [self.target, *channels]))
        gram = self.gram[np.ix_(kept, kept)]
        return replace(self, sources=self.sources[kept], lags=self.lags[kept], gram=gram)

    def choose(self, instant: Collection[int]) -> Choice:
        """The best terms, if only the channels in `instant` may act within the step."""
        if (key := frozenset(instant)) not in self._chosen:
            own = self.sources == self.target
            late = (self.lags > 0) | (np.isin(self.sources, list(key)) & ~own)
            entry = np.where(own, 0, self.entry[self.sources])
            price = term_price(self.rows) + np.log(np.maximum(self.lags, 1)) * np.where(own, 1, 2)
            price[~late | np.isinf(entry)] = np.inf
            terms = price, self.sources, np.nan_to_num(entry, posinf=0)
            self._chosen[key] = stepwise(self.gram, int(own.argmax()), self.rows, *terms)
        return self._chosen[key]


def term_price(rows: int) -> float:
    return float(np.log(min(rows, _CREDITED_ROWS)))


def stepwise(
    gram: np.ndarray,
    target: int,
    rows: int,
    price: np.ndarray,
    groups: np.ndarray,
    entry: np.ndarray,
    start: Sequence[int] = (),
    most: int = MOST_TERMS,
) -> Choice:
    """Add and drop columns while that lowers the cost. A group's first also pays its `entry`.

    Neighbours in a group may enter as a pair, as a channel often follows another's change and
    not its level.
    """
    chosen, rows = list(start), min(rows, _CREDITED_ROWS)
    tiny = 1e-9 * max(gram[target, target], 1e-12)
    pair_price = np.where(groups[1:] == groups[:-1], price[1:] + price[:-1], np.inf)
    for move in range(4 * most + 1):
        shared = gram[chosen]
        inverse = np.linalg.inv(shared[:, chosen] + tiny * np.eye(len(chosen)))
        slopes = inverse @ shared
        left = np.maximum(gram.diagonal() - (shared * slopes).sum(0), 0) + 10 * tiny
        members = np.bincount(groups[chosen], minlength=groups.max() + 1)[groups]
        if move == 4 * most:
            break
        loss = rows * np.log1p(slopes[:, target] ** 2 / inverse.diagonal() / left[target])
        loss -= (price + entry * (members == 1))[chosen]
        if len(chosen) > len(start) and loss[len(start) :].min() < -1e-6:
            del chosen[len(start) + int(loss[len(start) :].argmin())]
            continue
        reach = gram[target] - shared[:, target] @ slopes
        reach[chosen] = 0
        one = reach**2 / left
        overlap = gram.diagonal(1) - (shared[:, :-1] * slopes[:, 1:]).sum(0)
        second = np.maximum(left[1:] - overlap**2 / left[:-1], 0) + 10 * tiny
        two = one[:-1] + (reach[1:] - overlap / left[:-1] * reach[:-1]) ** 2 / second
        fee = entry * (members == 0)
        fee[chosen] = np.inf
        costs = np.r_[price + fee, pair_price + np.maximum(fee[1:], fee[:-1])]
        gains = -rows * np.log1p(-np.minimum(np.r_[one, two] / left[target], 1 - 1e-9)) - costs
        best = int(gains.argmax())
        if gains[best] <= 0 or len(chosen) >= most - 1 or left[target] < 1e3 * tiny:
            break
        chosen += [best] if best < len(one) else [best - len(one), best - len(one) + 1]
    paid = (price + entry / np.maximum(members, 1))[chosen].sum()
    return Choice(np.array(chosen, int), float(rows * np.log(left[target]) + paid))


def narrowed(candidates: Candidates) -> tuple[Candidates, set[int]]:
    """Only the channels that matter with or without instant links, and the instant ones."""
    slow, fast = (candidates.choose(instant).columns for instant in ((), candidates.sources))
    partners = set(candidates.sources[fast[candidates.lags[fast] == 0]].tolist())
    return candidates.among(candidates.sources[np.r_[slow, fast]]), partners


def orient(
    channels: Sequence[Candidates], partners: Sequence[set[int]]
) -> tuple[np.ndarray, list[Choice], set[tuple[int, int]]]:
    """An order in which instant links run forward, each channel's terms, and undecided pairs.

    The wrong direction needs more terms to fit as well, which is what tells the two apart.
    Each channel in turn moves to its cheapest place among its partners.
    """
    near = [own | {i for i, p in enumerate(partners) if j in p} for j, own in enumerate(partners)]
    # A channel that its own past explains well tends to lie upstream.
    place = np.argsort(np.argsort([each.choose(()).cost for each in channels])).astype(float)

    def choice(channel: int) -> Choice:
        return channels[channel].choose({i for i in partners[channel] if place[i] < place[channel]})

    def cost(channel: int, at: float) -> float:
        before, place[channel] = place[channel], at
        total = sum(choice(each).cost for each in (channel, *near[channel]))
        place[channel] = before
        return total

    for _ in range(5):
        moved = False
        for channel in (j for j in range(len(near)) if near[j]):
            around = place[list(near[channel])]
            places = [place[channel], around.min() - 0.25, *(around + 0.25)]
            best = int(np.argmin([cost(channel, at) + 1e-6 * k for k, at in enumerate(places)]))
            place[channel], moved = places[best], moved or best > 0
            place[:] = np.argsort(np.argsort(place))
        if not moved:
            break
    undecided = {
        (i, j)
        for j, own in enumerate(partners)
        for i in own
        if place[i] < place[j]
        and min(
            cost(j, place[i] - 0.25) - cost(j, place[j]),
            cost(i, place[j] + 0.25) - cost(i, place[i]),
        )
        < _UNDECIDED
    }
    return np.argsort(place), [choice(j) for j in range(len(near))], undecided
