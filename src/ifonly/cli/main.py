"""The `ifonly` command. A command's module loads only when it runs."""

import io
import os
import re
import sys
from collections.abc import Sequence
from pathlib import PurePath

from cyclopts import App, CycloptsError, Parameter

from ifonly.errors import IfonlyError

COMMANDS = {
    "demo": "Write example pages from simulated data.",
    "describe": "Show what was understood of a file, and what to run next.",
    "train": "Fit a baseline model on labelled or run-to-failure data.",
    "explain": "Find the smallest believable change that turns a verdict.",
    "diagnose": "Name what set an alarm off, and what followed from it.",
    "compare": "Score the counterfactual methods on your model and data.",
    "timeline": "Follow one unit's life among similar real ones.",
    "fleet": "Explain every alarm into one study file.",
    "watch": "Follow a folder or a database, and tell people of new alarms.",
    "review": "Judge a study's explanations in the browser.",
    "forecast": "Forecast what a control, such as a discount, would do.",
    "audit": "Test whether a model holds up over time.",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command. A refusal is one line on standard error and exit status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # "°C" must not end a run on a plain terminal
        sys.stdout.reconfigure(errors="backslashreplace")
    app = App(
        name="ifonly",
        help="Answers 'what if' about time-series models.",
        help_format="rich",
        default_parameter=Parameter(negative=()),
        result_action="return_value",
    )
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    for order, (name, summary) in enumerate(COMMANDS.items()):
        # The list of commands shows summaries; the one being run shows its whole docstring.
        text = None if arguments[:1] == [name] else summary
        app.command(f"ifonly.cli.{name}:{name}", name=name, help=text, sort_key=order)
    try:
        return app(arguments, exit_on_error=False, print_error=False) or 0
    except (IfonlyError, CycloptsError) as error:
        for note in getattr(error, "__notes__", ()):  # on reading, which often explain it
            print(note, file=sys.stderr)
        print("ifonly:", " ".join(_without_urls(str(error), arguments).split()), file=sys.stderr)
        return 2
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        print("ifonly: interrupted.", file=sys.stderr)
        return 130


def _without_urls(message: str, arguments: Sequence[str]) -> str:
    """A URL may hold a password anywhere, and a mistyped command is quoted back, even as a path."""
    for url in (re.search(r"([\w+]+)://(.+)", argument, re.DOTALL) for argument in arguments):
        if url and (url[1] not in ("tcp", "tls", "sqlite") or "@" in url[2]):
            for secret in (url[2], repr(url[2])[1:-1], str(PurePath(url[2]))):
                message = message.replace(secret, "…")
    return message
