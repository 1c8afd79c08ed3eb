"""The searches by name. A new one subclasses `base.Method` and gets a line in `METHODS`."""

from typing import Any

from ifonly.counterfactuals.methods.base import Method
from ifonly.counterfactuals.methods.comte import Comte as Comte
from ifonly.counterfactuals.methods.graft.method import Graft as Graft
from ifonly.counterfactuals.methods.latent.method import Latent as Latent
from ifonly.counterfactuals.methods.mascots.method import Mascots as Mascots
from ifonly.counterfactuals.methods.native_guide import NativeGuide as NativeGuide
from ifonly.counterfactuals.methods.segment import Segment as Segment
from ifonly.counterfactuals.methods.tsevo import TSEvo as TSEvo
from ifonly.errors import IfonlyError, match_name

METHODS: dict[str, type[Method]] = {
    method.name: method for method in (Graft, TSEvo, Mascots, Latent, NativeGuide, Comte, Segment)
}


def choose(method: Any) -> tuple[str, Method]:
    """The name and options of a method that is given by either, or as "latent:FILE"."""
    if isinstance(method, str):
        given, colon, file = method.partition(":")
        name = list(METHODS)[match_name(given.replace("-", "_"), METHODS, "method")]
        if colon and (name != Latent.name or not file):
            raise IfonlyError(
                f"Cannot read the method {method!r}. Only latent keeps a file: latent:pumps.vae."
            )
        method = Latent(file) if file else METHODS[name]()
    if not isinstance(method, Method):
        raise IfonlyError("method is a name such as 'graft', or options such as Graft(donors=8).")
    return method.name, method
