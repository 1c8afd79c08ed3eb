"""The options by which a command says what to search for, and within which limits."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from ifonly.cli.options import Seed
from ifonly.progress import Progress

if TYPE_CHECKING:
    from ifonly.counterfactuals.explainer import Explainer
    from ifonly.data.windows import Windows
    from ifonly.models.model import Model


@Parameter(name="*", group="The search")
@dataclass(frozen=True, kw_only=True)
class Searching:
    """What the model should say, and what an edit may do.

    Parameters
    ----------
    target
        The class that the model should give, or a band for a numeric output: '>=60', '<=5' or
        '40..60'; or with a number for each step of a forecast, '>=10,12,14'.
        By default the healthy class, if the model or the class's name tells which that
        is, or else the model's second choice.
    aim
        clear (the default): the smallest edit after which the window is an ordinary member of
        the target. smallest: the edit that only just turns the verdict.
    confidence
        The least probability of the target, such as 0.9. By default what is usual for real
        windows, or none with --aim smallest.
    constraints
        A TOML file of physical constraints.
    budget
        The most rows to send to the model for one window.
    rpm
        The shaft's speed, or the channel that holds it. By default a MATLAB file's RPM, or the
        one column in rpm.
    orders
        Names for a vibration's lines, in events per revolution, as in BPFI=5.415,BPFO=3.585.
    """

    target: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    aim: str | None = None
    confidence: float | None = None
    constraints: Path | None = None
    budget: int | None = None
    rpm: str | None = None
    orders: str | None = None
    seed: Seed = 0

    def explainer(
        self, model: "Model", windows: "Windows", method: str, trust: bool, progress: Progress
    ) -> "Explainer":
        from ifonly.counterfactuals.explainer import Explainer
        from ifonly.models.constraints import Constraints

        return Explainer(
            model,
            windows,
            method=method,
            constraints=self.constraints and Constraints.from_toml(self.constraints, trust=trust),
            rpm=self.rpm,
            orders=self.orders,
            random_state=self.seed,
            progress=progress,
        )

    @property
    def keywords(self) -> dict[str, Any]:
        """For `Explainer.explain`."""
        return {name: getattr(self, name) for name in ("target", "aim", "budget", "confidence")}
