import numpy as np
from numba.core.caching import CacheImpl

from ifonly.numerics.compiling import compiled


def test_loops_compile_with_their_options_where_there_is_nowhere_to_cache(monkeypatch):
    monkeypatch.setattr(CacheImpl, "_locator_classes", [])

    @compiled(error_model="numpy")
    def ratio(first, second):
        return first / second

    assert ratio(1.0, 0.0) == np.inf
