"""Runs the review app on this machine's loopback address."""

import secrets
import socket
import threading
from html import escape
from typing import Any, Self

import uvicorn

from ifonly.errors import IfonlyError
from ifonly.fleet.study import Study
from ifonly.models.constraints import Constraints
from ifonly.progress import Progress, silent
from ifonly.review.app import create_app
from ifonly.review.session import ReviewSession
from ifonly.storage.files import PathLike


class Review:
    """A running review app. Open `url` in a browser; `close` stops it, as does a `with` block."""

    def __init__(self, session: ReviewSession, port: int = 0) -> None:
        self.session = session
        try:
            listener = socket.create_server(("127.0.0.1", port))
        except (OSError, OverflowError) as error:
            raise IfonlyError(
                f"Cannot listen on port {port} ({error}). Choose another, or leave it out."
            ) from error
        # asyncio turns Nagle's delay off only for a socket that names its protocol.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        token = secrets.token_urlsafe(24)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/{token}/"
        config = uvicorn.Config(
            create_app(session, token),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            timeout_graceful_shutdown=5,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()

    def wait(self) -> None:
        """Block until the app is closed, or until Ctrl-C."""
        while self._thread.is_alive():
            self._thread.join(0.5)

    def close(self) -> None:
        """Finish the requests that are under way, and stop."""
        self._server.should_exit = True
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Review({self.url!r})"

    def _repr_html_(self) -> str:
        return f'<a href="{escape(self.url)}" target="_blank">Open the review</a>'


def serve_review(
    study: Study | PathLike,
    model: Any = None,
    *,
    constraints: Constraints | None = None,
    port: int = 0,
    progress: Progress = silent,
) -> Review:
    """Start the review app for a study, in the background, and return its address in `.url`.

    Parameters
    ----------
    model
        The model or the `Explainer` that made the study. One from `train` and an ONNX file are
        stored in it and need not be given. Without a model, cases can be read and answered, but
        not explained again, and no edit can be tried.
    constraints
        The run's own, needed only if they have a predicate and `model` is no `Explainer`.
    port
        By default a free one.
    """
    session = ReviewSession(study)
    session.attach(model, constraints, progress)
    return Review(session, port)
