"""Amazon's pretrained Chronos models, from the hub or a folder."""

import os
import re
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from ifonly.backtesting.engines.base import Engine, Exposure, quiet, same_luck
from ifonly.backtesting.series import Series
from ifonly.errors import IfonlyError, cause, listing, require
from ifonly.storage.files import PathLike

_HUB_NAME = re.compile(r"\w[\w.-]*/[\w-]*chronos[\w-]*", re.IGNORECASE)
_PUBLISHERS = ("amazon", "autogluon")
_BRINGS_CODE = re.compile(r"auto_map|quantization_config|kernel|_implementation")
_BATCH = 64


class Chronos(Engine):
    """A pipeline of `chronos-forecasting`. Only Chronos-2 takes known columns."""

    fitting = "is pretrained. It was given only the history up to each point, and"
    takes_holes = True

    def __init__(self, model: Any) -> None:
        if not hasattr(model, "predict_quantiles"):
            raise IfonlyError(f"Give a Chronos pipeline, not a {type(model).__name__}.")
        self.model, source = model, model.inner_model.config.name_or_path
        self.name = Path(source).name or "Chronos"
        self.takes_known = type(model).__name__ == "Chronos2Pipeline"
        self.samples = model.forecast_type.value == "samples"
        if source.partition("/")[0] in _PUBLISHERS and not Path(source).exists():
            reason = "It was pretrained on public data: if yours is public, it may have seen it."
            self.exposure = Exposure("note", reason)
        else:
            reason = "It may have been fine-tuned in advance, on rows that are not known."
            self.exposure = Exposure("caution", reason)

    def quantiles(self, series: Sequence[Series], horizon: int, levels: np.ndarray) -> np.ndarray:
        parts = []
        for start in range(0, len(series), _BATCH):
            inputs = [_input(one) for one in series[start : start + _BATCH]]
            with same_luck():
                found, _ = self.model.predict_quantiles(inputs, horizon, levels.tolist())
            parts += [part.float().numpy(force=True).reshape(horizon, -1) for part in found]
        return np.sort(np.array(parts, float))


def _input(series: Series) -> Any:
    target, length = import_module("torch").tensor(series.values).float(), len(series.values)
    if not series.known:
        return target
    known = {
        str(name): column.astype(str) if column.dtype == object else column
        for name, column in series.known.items()
    }
    return {
        "target": target,
        "past_covariates": {name: column[:length] for name, column in known.items()},
        "future_covariates": {name: column[length:] for name, column in known.items()},
    }


def names_chronos(spec: PathLike) -> bool:
    """Whether this is a saved model's folder, or a name such as amazon/chronos-2."""
    if (path := Path(spec)).exists():
        return (path / "config.json").is_file()
    return bool(_HUB_NAME.fullmatch(os.fspath(spec)))


def load_chronos(spec: PathLike) -> Any:
    """A pipeline from safetensors weights and a plain configuration, so that no code is run."""
    with quiet():
        chronos, name = require("chronos", "chronos", "A Chronos model"), os.fspath(spec)
        transformers = import_module("transformers")
        bars = transformers.utils.logging
        had_bars = bars.is_progress_bar_enabled()
        try:
            settings, _ = transformers.PreTrainedConfig.get_config_dict(name)
            code = [key for key, value in settings.items() if value and _BRINGS_CODE.search(key)]
            if transformers.utils.find_adapter_config_file(name):
                code.append("adapter_config.json")
            if code:
                raise IfonlyError(
                    f"{name} has {listing(code)}, which can run code. If you trust its source, "
                    "load its pipeline yourself and give that (to a command as file.py:name)."
                )
            bars.disable_progress_bar()
            return chronos.BaseChronosPipeline.from_pretrained(
                name, use_safetensors=True, trust_remote_code=False
            )
        except IfonlyError:
            raise
        except Exception as error:
            raise IfonlyError(
                f"Cannot load {name} ({cause(error)}). Check the name and the connection, or give "
                "a folder with its config.json and model.safetensors."
            ) from error
        finally:
            if had_bars:
                bars.enable_progress_bar()
