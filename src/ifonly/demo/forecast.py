"""What a week of discounts would do for a shop that only discounts when sales are weak."""

from pathlib import Path

from ifonly.data.simulated_sales import Shops
from ifonly.demo.naming import simulated
from ifonly.progress import Progress


def write(path: Path, progress: Progress) -> str:
    """Write the page, and return its headline. Without torch, an IfonlyError names the extra."""
    from ifonly.forecasting.deepar.estimator import CausalDeepAR
    from ifonly.forecasting.report import make_report

    shops = Shops(count=16, days=200, carry_over=-0.4, reaction=2, seed=1)
    names = {"unique_id": "shop", "ds": "day", "y": "sales", "control": "discount"}
    history = simulated("shops", shops.history.rename(columns=names))
    model = CausalDeepAR(14, unit="shop", time="day", target="sales", control="discount")
    model.fit(history, progress=progress)
    week = [0, 0, 0] + [0.2] * 7 + [0] * 4
    largest = history.groupby("shop").sales.mean().idxmax()
    usual = model.forecast(history[history.shop == largest]).samples.sum(2).mean()
    money = {"price": 4, "unit_cost": 1}
    planning = {"goal": round(1.05 * usual, -1), "levels": [0, 0.1, 0.2, 0.3], **money}
    report = make_report(model, history, week, 0, planning=planning, progress=progress)
    report.to_html(path)
    return report.headline
