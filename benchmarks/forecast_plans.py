"""Plans for profit and past campaigns, in simulated shops where the truth is known.

python benchmarks/forecast_plans.py [profit|payback|campaign|speed]
"""

import sys
import time

import numpy as np
import pandas as pd
from scipy.special import expit

import ifonly
from ifonly.data.simulated_sales import Shops

HORIZON, LEVELS, MOST_STEPS, MARGIN, SEEDS = 14, [0, 0.1, 0.2, 0.3], 6, 0.75, range(3)
WORLDS = {
    "plain": {"lift": 0.55},
    "paid back": {"lift": 0.7, "carry_over": -0.3},
    "lingering": {"lift": 0.4, "carry_over": 0.4},
    "weekends": {"lift": 0.4, "weekend": 0.8},
}


def earnings(shops):
    """Each shop's true expected profit under plans (shops, horizon), with the four days after."""
    world, days = shops._world, range(shops.days, shops.days + HORIZON + 4)

    def pattern(plan):
        discounts = np.hstack([world["discount"], np.pad(plan, [(0, 0), (0, 4)])])
        return np.transpose([shops._pattern(world, discounts, day) for day in days]), discounts

    nothing, _ = pattern(np.zeros((shops.count, HORIZON)))
    usual = shops.outcome(np.zeros(len(days)), 1000).mean(1)

    def earn(plan):
        lifted, discounts = pattern(plan)
        return (usual * np.exp(lifted - nothing) * (MARGIN - discounts[:, shops.days :])).sum(1)

    return earn


def true_best(earn, count):
    """The best single change, again and again."""
    plan, days = np.zeros((count, HORIZON)), np.arange(HORIZON)
    for _ in range(2 * MOST_STEPS):
        trials = np.array([np.where(days == day, level, plan) for day in days for level in LEVELS])
        earned = np.where((trials > 0).sum(2) <= MOST_STEPS, list(map(earn, trials)), -np.inf)
        plan = trials[earned.argmax(0), np.arange(count)]
    return plan


def optimize(model, history, **options):
    money = {"price": 1, "unit_cost": 1 - MARGIN}
    return model.optimize(history, **money, levels=LEVELS, most_steps=MOST_STEPS, **options)


def profit():
    for name, world in WORLDS.items():
        shares, claims = [], []
        for seed in SEEDS:
            shops = Shops(count=60, variety=0.15, seed=100 + seed, **world)
            earn, model = earnings(shops), ifonly.CausalDeepAR(HORIZON).fit(shops.history)
            best = optimize(model, shops.history, versus=0)
            plans = 0 * best.values, best.values, true_best(earn, shops.count)
            nothing, found, most = (earn(plan).sum() for plan in plans)
            shares.append((found - nothing) / (most - nothing))
            claims.append(best.gain / (found - nothing))
        print(f"{name:10} earns {np.mean(shares):.0%} of the best gain;", end=" ")
        print(f"stated over true gain {np.mean(claims):.2f}", flush=True)


def stocking_shops(seed, count=60, days=280):
    """Shops that discount after weak sales, and whose customers stock up: a third of each lift is
    paid back over the next week or two. Gives the history, and each plan's true expected profit."""
    rng = np.random.default_rng(seed)
    size, response = rng.lognormal(3.3, 0.5, count), 2.6 * rng.lognormal(0, 0.35, count)
    week, kept = rng.normal(0, 0.15, 7), rng.uniform(0.5, 0.8)

    def day_of(day, discount, stock):
        lift = response * discount
        usual = size * np.exp(week[day % 7] + lift)
        return usual, np.exp(-0.35 * stock), kept * stock + (1 - kept) * lift

    (stock, strength), drift, rows = np.zeros((2, count)), rng.normal(0, 0.15, count), []
    for day in range(days):
        discount = rng.choice(LEVELS[1:], count) * (rng.random(count) < expit(-1.3 - 5 * strength))
        usual, paid_back, stock = day_of(day, discount, stock)
        drift = 0.9 * drift + rng.normal(0, 0.06, count)
        y = rng.poisson(usual * paid_back * np.exp(drift) * rng.gamma(40, 1 / 40, count))
        strength = 0.7 * strength + 0.3 * np.log((y + 1) / (usual + 1))
        date = pd.Timestamp("2024-01-01") + pd.Timedelta(days=day)
        rows.append({"unique_id": range(count), "ds": date, "y": y, "control": discount})

    def earn(plan):
        held, total = stock, 0
        for ahead, discount in enumerate(np.pad(plan, [(0, 0), (0, 30)]).T, 1):
            usual, paid_back, held = day_of(days + ahead - 1, discount, held)
            level = np.exp(drift * 0.9**ahead + 0.06**2 / 2 * (1 - 0.81**ahead) / 0.19)
            total += (usual * paid_back * level * (MARGIN - discount)).sum()
        return total

    return pd.concat(map(pd.DataFrame, rows), ignore_index=True), earn


def payback():
    """The stated gain against the true one. The same plans, dealt out to the shops at random, show
    how much of the error comes from choosing them."""
    results = []
    for seed in range(300, 312):
        history, earn = stocking_shops(seed)
        model = ifonly.CausalDeepAR(HORIZON).fit(history)
        best = optimize(model, history, versus=0)
        shuffled = np.random.default_rng(seed).permutation(best.values)
        dealt = optimize(model, history, versus=0, do=shuffled)
        true, by_chance = (earn(plan.values) - earn(0 * plan.values) for plan in (best, dealt))
        low, high = np.quantile(best.gains.sum(0), [0.1, 0.9])
        errors = (best.gain - true) / true, (dealt.gain - by_chance) / true
        results.append([*errors, low <= true <= high])
    chosen, dealt, held = np.transpose(results)
    print(
        f"stated gain {chosen.mean():+.0%} ({chosen.min():+.0%} to {chosen.max():+.0%});", end=" "
    )
    print(
        f"dealt at random {dealt.mean():+.0%}; 80% interval holds {held.sum():.0f} of {len(held)}"
    )


def campaign():
    """Half of the shops get a week at 20% off, in a chain whose shops share part of their luck."""
    errors, held = [], []
    for seed in range(20):
        shops, rng = Shops(count=30, days=200, seed=200 + seed), np.random.default_rng(seed)
        past, week = shops.history, np.r_[[0.2] * 7]
        treated = np.arange(shops.count)[:, None] < 15
        without = shops.outcome(0 * week, 1)[:, 0]
        sales = np.where(treated, shops.outcome(week, 1)[:, 0], without)
        shared = np.exp(np.convolve(rng.normal(0, 0.06, 211), np.ones(5), "valid"))
        ahead = past.groupby("unique_id").tail(7).assign(y=sales.ravel())
        ahead = ahead.assign(ds=ahead.ds + np.timedelta64(7, "D"), control=(treated * week).ravel())
        table = pd.concat([past, ahead]).sort_values(["unique_id", "ds"])
        table["y"] = (table.y * np.tile(shared, shops.count)).round()
        truth = ((sales - without) * shared[-7:]).sum()
        found = ifonly.CausalDeepAR(7).fit(table).campaign(table, ahead.ds.min())
        errors.append([found.total / truth - 1, found.modelled.mean() / truth - 1])
        held.append(found.interval()[0] <= truth <= found.interval()[1])
    (bias, _), (error, modelled) = np.mean(errors, 0), np.abs(errors).mean(0)
    print(f"error {error:.0%} (by the response alone {modelled:.0%}), bias {bias:.0%},", end=" ")
    print(f"80% interval holds {np.mean(held):.0%}")


def speed():
    history = Shops(count=1000, days=280, lift=0.6, carry_over=-0.2).history
    model = ifonly.CausalDeepAR(HORIZON)
    for name, work in [
        ("fit", lambda: model.fit(history)),
        ("optimize", lambda: optimize(model, history)),
        ("with a shared budget", lambda: optimize(model, history, budget=20_000)),
    ]:
        start = time.process_time()
        work()
        print(f"{name}: {time.process_time() - start:.1f} CPU s", flush=True)


PARTS = {part.__name__: part for part in (profit, payback, campaign, speed)}
for name in sys.argv[1:] or PARTS:
    PARTS[name]()
