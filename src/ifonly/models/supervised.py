"""One job of learning labels: the answers, the held-out windows, and fits that are scored."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ifonly.data.angles import Directions
from ifonly.data.events import count_events, few_events
from ifonly.data.holdout import Holdout, holdout
from ifonly.data.regimes import Regimes
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError, check_count, listing, match_name
from ifonly.models import sampling
from ifonly.models.card import ModelCard, score_classes, score_values
from ifonly.models.lives import Marks
from ifonly.models.signature import Signature, settings_among
from ifonly.models.targets import Targets, giveaways, plain
from ifonly.models.trained import LEARNERS, TrainedModel, learner_inputs, sensors_of
from ifonly.progress import Progress, silent

_LEARNT_SAMPLES = 2**25
_CORRECTION_REPEATS = 5  # or its many neighbours with the old label would outvote it


class Course:
    """What `train` settles before it fits. Its options are those of `train`."""

    def __init__(
        self,
        windows: Windows,
        *,
        kind: str = "forest",
        fails_within: int | None = None,
        remaining_life: bool = False,
        life_cap: int | None = None,
        running: Marks = None,
        failed: Marks = None,
        settings: Sequence[str] | None = None,
        healthy: Any = None,
        random_state: int | None = 0,
        progress: Progress = silent,
    ) -> None:
        if random_state is not None:
            check_count("The seed", random_state, 0)
        self.kind = list(LEARNERS)[match_name(kind, LEARNERS, "kind of model")]
        if settings is not None:
            windows = windows.replace(settings=settings_among(windows, settings))
        self.windows, self.fails_within, self.progress = windows, fails_within, progress
        targets = Targets.of(windows, fails_within, remaining_life, life_cap, running, failed)
        self.targets, self.healthy = targets, targets.healthy(healthy)
        self.known = known = np.flatnonzero(targets.known)
        some = windows if len(known) == len(windows) else windows[known]
        classes = targets.values[known] if targets.classes else None
        train, test, by = holdout(some, classes, random_state=random_state)
        self.split, self.held_out = Holdout(known[train], known[test], by), []
        if by == "unit" and windows.unit_ids is not None:
            self.held_out = np.unique(plain(windows.unit_ids[self.split.test])).tolist()
        found = giveaways(windows, targets)
        self.ignored = {name: why for name, why in found.items() if name not in windows.settings}
        self.seed = int(np.random.default_rng(random_state).integers(2**31))

    def tested(self, answers: np.ndarray, extra: Windows | None = None) -> TrainedModel:
        """A model of the training side and of `extra`, with its scores on the held-out side."""
        if extra is not None and extra.unit_ids is not None:
            seen = sorted(set(self.held_out) & set(plain(extra.unit_ids).tolist()))
            if seen:
                raise IfonlyError(
                    f"Extra windows come from held-out units {listing(seen)}. Leave those out."
                )
        return self.scored(self.fit(self.split.train, answers, extra), answers)

    def refitted(
        self,
        tested: TrainedModel,
        answers: np.ndarray,
        extra: Windows | None = None,
        also: Sequence[int] = (),
    ) -> TrainedModel:
        """A model of all that has an answer, and of the windows `also`, with `tested`'s scores."""
        model = self.fit(np.union1d(self.known, np.array(also, int)), answers, extra)
        scores = {name: getattr(tested.card, name) for name in ("scores", "recall", "notes")}
        return replace(model, card=replace(model.card, held_out=(), refitted=True, **scores))

    def scored(self, model: TrainedModel, answers: np.ndarray) -> TrainedModel:
        card, test = model.card, self.windows[self.split.test]
        actual, training = answers[self.split.test], answers[self.split.train]
        outputs = model.outputs(test, self.progress)
        if card.classes:
            scores, recall = score_classes(actual, outputs.argmax(1), training, len(card.classes))
        else:
            scores, recall = score_values(actual, outputs[:, 0], training), ()
        notes = [self.targets.lives.note] if self.targets.lives else []
        notes += filter(None, [few_events(self._events(test, actual))])
        return replace(model, card=replace(card, scores=scores, recall=recall, notes=tuple(notes)))

    def _events(self, test: Windows, actual: np.ndarray) -> dict[Any, int]:
        """How many separate events of each fault the held-out windows show."""
        classes, lives = self.targets.classes, self.targets.lives
        if test.ends is None or not (classes or lives):
            return {}
        if lives and not classes:
            return {"failure": len(set(np.asarray(test.unit_ids)[~lives.running[self.split.test]]))}
        # Counted on all the windows: two events that only training windows part are still two.
        every = np.full(len(self.windows), -1)
        every[self.split.test] = actual
        order, ids = np.argsort(np.asarray(self.windows.ends), kind="stable"), self.windows.unit_ids
        counts = count_events(every[order], None if ids is None else ids[order])
        sound = 0 if self.healthy is None and classes == (0, 1) else self.healthy
        return {name: counts.get(i, 0) for i, name in enumerate(classes) if name != sound}

    def fit(
        self, allowed: np.ndarray, answers: np.ndarray, extra: Windows | None = None
    ) -> TrainedModel:
        """A model of the windows at the positions `allowed`, and of `extra`, without scores."""
        windows, targets = self.windows, self.targets
        if lost := [name for i, name in enumerate(targets.classes) if i not in answers[allowed]]:
            raise IfonlyError(f"No training window is labelled {listing(lost)}. Add some that are.")
        read = [name for name in windows.channels if name not in self.ignored]
        settings = [read.index(name) for name in windows.settings]
        lessons = self._lessons(allowed, answers)
        chosen = windows[lessons].with_channels(read)
        directions, values, taught = chosen.directions(), chosen.values, answers[lessons]
        regimes = _regimes(values, settings, directions)
        corrections = np.flatnonzero(taught != targets.values[lessons])
        if extra is not None:
            corrections = np.r_[corrections, len(taught) + np.arange(len(extra))]
            taught = np.r_[taught, self.answers_of(extra)]
            values = np.concatenate([values, extra.with_channels(read).values])
        inputs, count = learner_inputs(values, regimes), len(taught)
        del values, chosen  # twice the size of the inputs
        if len(corrections):
            again = np.r_[np.arange(count), np.repeat(corrections, _CORRECTION_REPEATS - 1)]
            inputs, taught = inputs[again], taught[again]
        classes = len(targets.classes)
        learner = LEARNERS[self.kind].fit(inputs, taught, classes, self.seed, self.progress)
        in_order = tuple(name for name in read if name in windows.settings)
        card = ModelCard(
            **vars(replace(Signature.of(windows), settings=in_order)),
            kind=self.kind,
            ignored=self.ignored,
            regimes=len(regimes),
            classes=targets.classes,
            healthy=self.healthy,
            fails_within=None if self.fails_within is None else int(self.fails_within),
            life_cap=targets.life_cap,
            split=self.split.by,
            held_out=tuple(self.held_out),
            training_windows=count,
            test_windows=len(self.split.test),
        )
        return TrainedModel.of(card, regimes, learner)

    def _lessons(self, allowed: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """All the `allowed` windows or, of very many, a sample and every one that was corrected."""
        if sampling.is_small(self.windows):
            return allowed
        strata = answers[allowed] if self.targets.classes else np.zeros(len(allowed))
        room = sampling.room_for(self.windows, _LEARNT_SAMPLES)
        kept = allowed[sampling.stratified(strata, room)]
        return np.union1d(kept, allowed[(answers != self.targets.values)[allowed]])

    def answers_of(self, extra: Windows) -> np.ndarray:
        alike = (extra.channels, extra.length) == (self.windows.channels, self.windows.length)
        if not alike or extra.labels is None:
            raise IfonlyError("Give the extra windows labels, and the others' channels and length.")
        return np.array([self.targets.position(one, "class in extra") for one in extra.labels], int)


def _regimes(values: np.ndarray, settings: list[int], directions: Directions) -> Regimes:
    if values.shape[1] > len(settings):
        regimes = Regimes.from_values(values, settings, directions)
        if len(sensors_of(regimes)):
            return regimes
    raise IfonlyError(
        "No sensor is left to learn from: each channel is constant, is a setting, counts time or "
        "repeats the label. Add one that measures something."
    )
