"""Whether a run may go on with a study: its options, its model and its reference."""

from dataclasses import replace
from functools import cache
from typing import Any

from ifonly.counterfactuals.explainer import Explainer
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError
from ifonly.fleet.digests import digest
from ifonly.fleet.manifest import SHAFT, Manifest
from ifonly.fleet.sources.delivery import Source
from ifonly.fleet.sources.memory import InMemory
from ifonly.fleet.store.groups import GroupStore


def agree(
    store: GroupStore,
    earlier: Manifest | None,
    explainer: Explainer,
    source: Source,
    run: dict[str, Any],
    take_over: bool,
    renew_reference: bool,
) -> tuple[Explainer, Manifest]:
    """The explainer that the study goes on with, and its manifest, which is stored if it is new."""
    if earlier is None:
        return explainer, _begin(store, explainer, Manifest.of(explainer, run, source.name))
    stored, given = cache(store.reference), digest(explainer.windows)
    usual = explainer
    if given != earlier.reference and given != digest(stored()):
        if not (renew_reference or _is_the_data(explainer.windows, given, source)):
            raise IfonlyError(
                f"{store.path} belongs to another run: the reference holds other readings. Give "
                "the one that it was begun with, or --renew-reference (renew_reference=True) to "
                "go on with this one."
            )
        usual = _on(explainer, stored())
    now = Manifest.of(usual, run, earlier.shape.data, stored)
    other_model = earlier.model_differences(now)
    if differences := earlier.differences(now) + ([] if take_over else other_model):
        fix = "Go on with it as it was begun, or name a new study file."
        if differences == other_model:
            fix = "If this model is to judge from now on, give --take-over (take_over=True)."
        raise IfonlyError(f"{store.path} belongs to another run: {'; '.join(differences)}. {fix}")
    shape = replace(earlier.shape, classes=now.shape.classes) if other_model else earlier.shape
    if other_model:
        shape = replace(shape, model=now.shape.model, generation=shape.generation + 1)
    if renew_reference and usual is not explainer:
        fresh = Manifest.of(explainer, run, shape.data)
        shape = replace(shape, reference=fresh.shape.reference)
        return explainer, _begin(store, explainer, replace(fresh, shape=shape))
    now = replace(now, reference=earlier.reference, shape=shape, data=earlier.data)
    if not other_model and now.cutting == earlier.cutting:
        return usual, earlier
    with store.transaction() as writing:
        writing.set_plan(now, usual.model)
        if other_model:
            writing.outdate_patterns()
    return usual, now


def _begin(store: GroupStore, explainer: Explainer, manifest: Manifest) -> Manifest:
    with store.transaction() as writing:
        writing.set_plan(manifest, explainer.model)
        writing.set_reference(explainer.reference.windows)
        writing.outdate_patterns()
    return manifest


def _is_the_data(reference: Windows, given: str, source: Source) -> bool:
    """Data that is its own reference grows, and the study's reference stays as it was."""
    if isinstance(source, InMemory) and isinstance(source.data, Windows):
        return source.digest in (given, digest(reference.judged()))
    return reference.source == source.name


def _on(explainer: Explainer, reference: Windows) -> Explainer:
    told = explainer.provenance("", {}).options
    shaft: dict[str, Any] = {name: told.get(name) for name in SHAFT}
    return Explainer(
        explainer.model,
        reference,
        method=explainer.method,
        constraints=explainer.constraints,
        random_state=explainer.random_state,
        **shaft,
    )
