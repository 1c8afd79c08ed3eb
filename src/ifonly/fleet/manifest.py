"""What a study was asked to do, in enough detail to refuse another run and to repeat this one."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, is_dataclass, replace
from typing import Any

import msgspec
import numpy as np

from ifonly.counterfactuals import methods
from ifonly.counterfactuals.explainer import Explainer
from ifonly.counterfactuals.goals import Goal, as_goal
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError, listing
from ifonly.fleet.digests import digest
from ifonly.models.constraints import Constraints, position_of
from ifonly.models.model import Model
from ifonly.progress import Progress
from ifonly.report.result import Provenance

_BLENDS, _MOST_PROBES = 48, 2**15
SHAFT = ("rpm", "orders")  # options of an explainer, which it tells only in a provenance
_OF_THE_MODEL = ("layout", "settings", "classes", "output", "threshold", "model options")
# A file is read the same with these or not at all, so one that needs them may come later.
_FOR_UNCLEAR_FILES = ("dates", "decimal", "encoding", "separator", "sheet")


@dataclass(frozen=True)
class Captions:
    """What pages need to know of the windows and the model. A resume compares none of it."""

    length: int
    classes: list[Any]
    units: list[str]  # physical ones
    unit: str  # this and the next two are nouns, such as "engine" and "cycle"
    time: str
    step: str
    data: str = ""
    model: str = ""
    reference: str = ""
    generation: int = 1  # of the model: one more for each that has taken over
    sample_rate: float | None = None


@dataclass(frozen=True)
class Manifest:
    """The options of a run, and fingerprints of its model and reference.

    A function cannot be compared with another, so the model is known by its `probes`: its answers
    on the reference, and on blends that show where it draws the line between real windows.
    """

    search: dict[str, Any]  # what is asked of the explainer
    explainer: dict[str, Any]  # how that is set up
    reference: str
    cutting: dict[str, Any]
    shape: Captions
    probes: np.ndarray = field(repr=False)
    data: dict[str, str] = field(default_factory=dict)  # in version 2, a digest for each file

    @classmethod
    def of(
        cls,
        explainer: Explainer,
        run: dict[str, Any],
        source: str = "",
        stored_reference: Callable[[], Windows] | None = None,
    ) -> "Manifest":
        """`run` holds `search` and `cutting`. `source` names the data."""
        windows, model, method = explainer.windows, explainer.model, explainer.method
        probes, predicate = _probe(explainer, stored_reference)
        setup = {
            "method": explainer.method_name,
            "method options": asdict(method) if is_dataclass(method) else {},  # type: ignore[arg-type]
            "seed": explainer.random_state,
            "constraints": _named(explainer.constraints, windows.channels),
            "predicate": predicate,
            "layout": model.layout,
            "channels": windows.channels,
            "settings": [windows.channels[i] for i in explainer.reference.regimes.settings],
            "classes": (model.meaning.declared and model.classes) or None,
            "output": model.output,
            **{name: explainer.provenance("", {}).options.get(name) for name in SHAFT},
            "threshold": model.threshold,
            "model options": model.options or None,
        }
        shape = Captions(
            length=windows.length,
            classes=model.classes,
            units=list(windows.physical_units),
            unit=windows.unit_name,
            time=windows.time_name,
            step=_step_name(windows),
            data=source,
            model=model.name,
            reference=windows.source,
            sample_rate=windows.sample_rate,
        )
        fresh = cls(explainer=setup, reference=digest(windows), shape=shape, probes=probes, **run)
        return cls.decode(*fresh.encode())  # so that it holds the same types as a stored one

    def encode(self) -> tuple[str, bytes]:
        """The record is JSON with Infinity, for open bounds, which msgspec would not keep."""
        record = asdict(self)
        probes = record.pop("probes").astype("<f8").tobytes()
        return json.dumps(record, default=_plain), probes

    @classmethod
    def decode(cls, record: str, probes: bytes) -> "Manifest":
        fields = json.loads(record)
        fields["search"].setdefault("aim", "smallest")  # version 2 has no other
        return msgspec.convert(fields | {"probes": np.frombuffer(probes, "<f8")}, cls)

    @property
    def goal(self) -> Goal:
        return as_goal(self.search["target"])

    @property
    def channels(self) -> list[str]:
        return self.explainer["channels"]

    @property
    def model_name(self) -> str:
        """As cases record it. A retrained model often has the old one's name."""
        name, generation = self.shape.model, self.shape.generation
        return name if generation == 1 else f"{name} (model {generation})"

    @property
    def constraints(self) -> Constraints:
        """Those of the run, but for a predicate."""
        return Constraints(**self.explainer["constraints"])

    @property
    def keywords(self) -> dict[str, Any]:
        """For `Explainer.explain`."""
        limits = {key: self.search[key] for key in ("aim", "budget", "confidence")}
        return {"target": self.goal.target} | limits

    @property
    def provenance(self) -> Provenance:
        options = self.search | {"target": str(self.goal)} | self.cutting
        options |= {key: self.explainer[key] for key in ("method", "seed", "constraints")}
        given = {key: value for key, value in options.items() if value not in (None, {})}
        return Provenance(self.shape.data or listing(self.data, 3), self.model_name, given)

    def differences(self, now: "Manifest") -> list[str]:
        """A phrase for each option, other than the model's, that `now` has otherwise."""
        old, new = (run.search | run.explainer | run.cutting for run in (self, now))
        # Windows that came ready cut tell nothing of how files are to be read.
        open_ = _FOR_UNCLEAR_FILES if self.cutting else now.cutting
        options = [o for o in old | new if not (o in open_ and old.get(o) is None)]
        return _changes([o for o in options if o not in _OF_THE_MODEL], old, new)

    def model_differences(self, now: "Manifest") -> list[str]:
        """The same for the model. Both must have been asked about the same reference."""
        other = [] if _close(self.probes, now.probes) else ["the model gives other answers"]
        stated = [option for option in _OF_THE_MODEL if option in self.explainer]
        return other + _changes(stated, self.explainer, now.explainer)

    def rebuilt(
        self, model: Any, reference: Windows, constraints: Constraints | None, progress: Progress
    ) -> Explainer:
        """An explainer with the run's options around `model`."""
        setup, predicate = self.explainer, constraints.predicate if constraints else None
        if setup["predicate"] and predicate is None:
            raise IfonlyError(
                "The study's constraints have a predicate, which it cannot store. Give their "
                "file with --constraints and --trust, or in Python give the Explainer."
            )
        method: Any = methods.choose(setup["method"])[1]
        # A study may come from anyone, so no path in it is read or written.
        options = {key: value for key, value in setup["method options"].items() if key != "file"}
        return Explainer(
            # Version 2 has no options, and took the first of several outputs.
            Model.of(model, **setup.get("model options", {"head": 0}) or {}),
            reference,
            method=replace(method, **options),
            constraints=replace(self.constraints, predicate=predicate),
            random_state=setup["seed"],
            progress=progress,
            **{key: setup[key] for key in ("layout", "settings", "classes", "output")},
            **{key: setup.get(key) for key in SHAFT},
        )

    def explainer_for(
        self, model: Any, reference: Windows, constraints: Constraints | None, progress: Progress
    ) -> Explainer:
        """The run's explainer around `model`, which may be one. Any other model is refused."""
        explainer = model
        if not isinstance(model, Explainer):
            explainer = self.rebuilt(model, reference, constraints, progress)
        run = {"search": self.search, "cutting": self.cutting}
        now = Manifest.of(explainer, run, stored_reference=lambda: reference)
        now.explainer["method options"] = self.explainer["method options"]
        differences = self.model_differences(now)
        if now.reference not in (self.reference, digest(reference)):
            differences = ["the reference holds other readings"]
        if differences := differences + self.differences(now):
            raise IfonlyError(
                f"The study was not made this way: {'; '.join(differences)}. "
                "Give the model that the fleet was last explained with."
            )
        return explainer


def _changes(options: Sequence[str], old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    return [
        "the predicate of the constraints differs"
        if option == "predicate"
        else f"{option} was {_shown(old.get(option))} and is now {_shown(new.get(option))}"
        for option in options
        if old.get(option) != new.get(option)
    ]


def _probe(
    explainer: Explainer, stored_reference: Callable[[], Windows] | None
) -> tuple[np.ndarray, str | None]:
    """The model's answers on the reference and on blends of it, and the predicate's on those."""
    model, allows = explainer.model, explainer.constraints.predicate
    windows, on_reference = explainer.reference.windows, explainer.reference.answers
    # A sample depends on the model and on the release, so the study's own is asked about.
    if stored_reference and len(windows) < len(explainer.windows):
        stored = stored_reference()
        if stored.shape[1:] == windows.shape[1:]:
            windows, on_reference = stored, model(stored)
    rng = np.random.default_rng(0)
    first, second = (windows[rows].values for rows in rng.integers(len(windows), size=(2, _BLENDS)))
    blends = first + rng.random((_BLENDS, 1, 1)) * (second - first)
    probes = []
    for answers in (on_reference, model(blends)):
        numbers: Any = answers.verdicts if answers.values is None else answers.values
        probes.append(numbers.ravel()[:: numbers.size // _MOST_PROBES + 1])
    allowed = allows and "".join("+" if allows(blend) else "-" for blend in model.as_given(blends))
    return np.concatenate(probes), allowed


def _named(constraints: Constraints, channels: Sequence[str]) -> dict[str, Any]:
    """`to_dict`, with every channel under its own name, however the user referred to it."""

    def name(channel: Any) -> str:
        return channels[position_of(channel, channels, "the constraints")]

    def spell(value: Any) -> Any:
        if isinstance(value, dict):
            return {name(channel): limit for channel, limit in value.items()}
        return [spell(item) for item in value] if isinstance(value, tuple) else name(value)

    return {
        option: value if option == "editable" and not isinstance(value, dict) else spell(value)
        for option, value in constraints.to_dict().items()
    }


def _step_name(windows: Windows) -> str:
    """What one step of a window is called: "cycle" where times count cycles, else "sample"."""
    times, name = windows[0].times, windows.time_name.lower()
    counts = times is not None and times.dtype.kind != "M" and (np.diff(times[0]) == 1).all()
    return name if counts and name in ("cycle", "day", "hour", "week", "month") else "sample"


def _close(first: np.ndarray, second: np.ndarray) -> bool:
    """Equal but for the rounding by which machines and thread counts differ."""
    slack = 1e-4 * first[np.isfinite(first)].std()
    return first.shape == second.shape and np.allclose(first, second, rtol=1e-6, atol=slack)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)


def _shown(value: Any) -> str:
    return "not set" if value in (None, {}, []) else repr(value)
