"""Prints the dependencies pinned to their lower bounds, as a pip requirements file."""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
for requirement in project["dependencies"] + project["optional-dependencies"]["onnx"]:
    sys.stdout.write(requirement.replace(">=", "==") + "\n")
