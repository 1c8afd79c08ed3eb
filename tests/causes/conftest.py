from types import SimpleNamespace

import numpy as np
import pytest

import ifonly
from ifonly.data.simulated_plant import Fault, reactor


class Site:
    """A normal history, a detector of unusual means and spreads, and an explainer of both."""

    def __init__(self, table, length=60, **options):
        self.table, self.length = table, length
        self.normal = ifonly.Windows.from_table(table, length=length)
        usual = self.features(self.normal[::5].values)
        self.centre, self.spread = usual.mean(0), usual.std(0) + 1e-9
        self.detector = ifonly.Detector(self.score, 5)
        self.explainer = ifonly.CauseExplainer(self.detector, self.normal, **options)

    @staticmethod
    def features(windows):
        late = windows[..., -15:]
        return np.c_[late.mean(2), np.log(late.std(2) + 1e-9)]

    def score(self, windows):
        return np.abs((self.features(windows) - self.centre) / self.spread).max(1)

    def window(self, table):
        return ifonly.Windows.from_table(table, length=self.length).pick()

    def explain(self, table):
        return self.explainer.explain(self.window(table))


@pytest.fixture(scope="session")
def make_site():
    return Site


@pytest.fixture(scope="session")
def plant():
    return reactor()


@pytest.fixture(scope="session")
def site(plant):
    return Site(plant.run(4000))


@pytest.fixture(scope="session")
def day(plant):
    """300 rows with these faults. The last window begins at row 240."""
    return lambda *faults, **options: plant.run(300, faults, random_state=1, **options)


@pytest.fixture(scope="session")
def files(site, day, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plant")
    names = {name: folder / f"{name}.csv" for name in ("normal", "today")}
    site.table.to_csv(names["normal"], index=False)
    day(Fault("coolant inlet", "step", 263, 5)).to_csv(names["today"], index=False)
    ifonly.train(site.normal, normal=True).save(model := folder / "plant.ifonly")
    return SimpleNamespace(model=model, **names)
