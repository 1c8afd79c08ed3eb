"""Every so-manyth item, where a few spread over the whole will do."""

import math
from typing import Any


def thinned(items: Any, most: float) -> Any:
    """At most `most` of an array, a list or Windows, evenly spaced from the first on."""
    return items[:: max(math.ceil(len(items) / most), 1)]
