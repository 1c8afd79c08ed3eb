"""Effects that are slow, late, tiring, seasonal, shared or absent, against the truth.

python benchmarks/forecast_responses.py [SEEDS] [WORLD ...]

An error is the absolute one in each series' total effect, over the true total. Where that is near
zero, it is over the lift that the same discount brings where it works.
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import ifonly
from ifonly.data.simulated_sales import Chain


def vessels(seed, minutes, dead=0, second=0.0, feedback=0.0, count=4, steps=2000, ahead=60):
    """Heated vessels, each with a time constant in the range `minutes`, and maybe a second one."""
    rng = np.random.default_rng(seed)
    keep, gain = np.exp(-1 / rng.uniform(*minutes, count)), rng.uniform(0.3, 0.5, count)
    hold = np.exp(-1 / second) if second else 0
    y, valve = np.full((2, count, steps), 50.0)
    heat, setting = np.full((2, count), 50.0)
    for t in range(dead + 1, steps):
        setting = np.where(rng.random(count) < 0.05, rng.uniform(30, 70, count), setting)
        valve[:, t] = (setting + feedback * (50 - y[:, t - 1])).clip(0, 100)
        heat = hold * heat + (1 - hold) * valve[:, t - dead]
        y[:, t] = keep * y[:, t - 1] + (1 - keep) * (30 + gain * heat) + rng.normal(0, 0.06, count)
    history = pd.DataFrame(
        {
            "unique_id": np.arange(count).repeat(steps),
            "ds": np.tile(pd.date_range("2025-03-03", periods=steps, freq="min"), count),
            "y": (y + rng.normal(0, 0.1, y.shape)).ravel(),
            "control": valve.ravel(),
        }
    )
    push = lfilter([1 - hold], [1, -hold], 10.0 * (np.arange(ahead) >= dead))
    truth = np.array(
        [lfilter([g * (1 - k)], [1, -k], push) for g, k in zip(gain, keep, strict=True)]
    )
    model = ifonly.CausalDeepAR(ahead, random_state=seed).fit(history)
    return scores(model.effect(history, 55, 45), truth[:, None], truth.sum())


def stores(seed, lift, plan, group=None, **options):
    chain, plan = Chain(lift, seed=seed, **options), np.array(plan, float)
    model = ifonly.CausalDeepAR(plan.shape[-1], group=group, random_state=seed).fit(chain.history)
    plain = chain.outcome(0 * plan)
    truth, usual = chain.outcome(plan) - plain, (plain.mean(1) * np.expm1(1.5 * plan)).sum()
    size = np.abs(truth.mean(1).sum(1)).sum()
    effect = model.effect(chain.history, {"control": plan}, 0)
    return scores(effect, truth, size if size > 0.2 * usual else usual)


def scores(effect, truth, size):
    samples, totals = effect.samples, truth.sum(2)

    def held(paths, real):
        low, high = np.quantile(paths, [0.1, 0.9], axis=-1, keepdims=True)
        return np.mean((low <= real) & (real <= high))

    return {
        "error": np.abs(samples.mean(1).sum(1) - totals.mean(1)).sum() / size,
        "by step": np.abs(samples.mean(1) - truth.mean(1)).sum() / size,
        "covered": held(samples.sum(2), totals),
        "sum covered": held(samples.sum((0, 2)), totals.sum(0)),
    }


def wearing(discounts):
    return 1.5 * discounts * np.exp(-5 * lfilter([0, 0.2], [1, -0.8], discounts))


def winter(discounts):
    return (
        2 * discounts * np.exp(2 * np.cos(2 * np.pi * np.arange(discounts.shape[-1]) / 52.18) - 2)
    )


def stealing(discounts):
    return 1.5 * discounts - 0.3 * (discounts.sum(1, keepdims=True) - discounts)


WORLDS = {
    "quick vessel": partial(vessels, minutes=(4, 8)),
    "slow vessel": partial(vessels, minutes=(100, 200)),
    "dead time, feedback": partial(vessels, minutes=(20, 50), dead=17, feedback=2),
    "two time constants": partial(vessels, minutes=(30, 40), second=10),
    "one vessel": partial(vessels, minutes=(20, 50), dead=6, feedback=3, count=1),
    "weeks 8 to 10": partial(
        stores, lift=lambda d: lfilter([0] * 8 + [0.4, 0.7, 0.4], 1, d), plan=[0.25] + [0] * 12
    ),
    "lingering": partial(
        stores, lift=lambda d: lfilter([0.5], [1, -0.8], d), plan=[0.2] * 3 + [0] * 9
    ),
    "wearing out": partial(stores, lift=wearing, plan=[0.25] * 8),
    "winter, in season": partial(stores, lift=winter, plan=[0.2] * 6),
    "winter, out of it": partial(stores, lift=winter, plan=[0.2] * 6, weeks=180),
    "halved a year ago": partial(
        stores, lift=lambda d: d * np.where(np.arange(d.shape[-1]) < 104, 2, 1), plan=[0.2] * 4
    ),
    "rivals": partial(
        stores, lift=stealing, plan=np.tile([[0.25], [0], [0]], (10, 4)), group="store"
    ),
    "chain-wide": partial(stores, lift=lambda d: 1.5 * d, plan=[0.2] * 4, together=True),
    "chain-wide placebo": partial(stores, lift=np.zeros_like, plan=[0.2] * 4, together=True),
}

if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if len(sys.argv) > 1 else 3)
    for name in sys.argv[2:] or WORLDS:
        means = pd.DataFrame(map(WORLDS[name], seeds)).mean()
        print(f"{name:20}", *(f"{key} {value:.3f} " for key, value in means.items()), flush=True)
