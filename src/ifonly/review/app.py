"""The routes of the review app. Each parses a request, calls the session and encodes the result."""

import mimetypes
import tempfile
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Annotated, Any

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from ifonly.errors import IfonlyError
from ifonly.report.html import render
from ifonly.review import views
from ifonly.review.answers import LONGEST_NOTE, Answer
from ifonly.review.clusters import DRAWING, ClusterPanels
from ifonly.review.security import LoopbackGuard
from ifonly.review.session import ReviewSession, StaleError

_REMEMBERED_CASES = 32


class AnswerRequest(msgspec.Struct):
    revision: int
    answer: Answer


class UndoRequest(msgspec.Struct):
    revision: int
    id: Annotated[int, msgspec.Meta(ge=0, lt=2**62)]


def create_app(session: ReviewSession, token: str) -> LoopbackGuard:
    """The app, under the path /TOKEN/."""
    # The Windows registry may call these text/plain, which browsers refuse to run or apply.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")
    clusters = ClusterPanels(session)
    exports: dict[str, Callable[[Path], Any]] = {
        "cases.csv": session.study.export,
        "cases.parquet": session.study.export,
        "labels.csv": session.export_labels,
        "constraints.toml": session.export_constraints,
    }

    def page(request: Request) -> Response:
        html = render(__package__, "review.html", session=session, longest_note=LONGEST_NOTE)
        return HTMLResponse(html)

    def fleet_page(request: Request) -> Response:
        with DRAWING:
            return HTMLResponse(session.study.to_html())

    def export(request: Request) -> Response:
        name = request.url.path.rpartition("/")[2]
        with tempfile.TemporaryDirectory() as folder:
            exports[name](path := Path(folder, name))
            headers = {"Content-Disposition": f'attachment; filename="{name}"'}
            return Response(path.read_bytes(), 200, headers, "application/octet-stream")

    def queue(request: Request) -> Response:
        filters = msgspec.convert(dict(request.query_params), views.QueueFilters, strict=False)
        return _json(views.queue_view(session, filters))

    routes = [
        Route("/", page),
        Route("/fleet.html", fleet_page),
        *(Route(f"/export/{name}", export) for name in exports),
        Route("/api/queue", queue),
        _on_case("", partial(views.case_view, session)),
        _on_case("/examples", lru_cache(_REMEMBERED_CASES)(clusters.examples)),
        _on_case("/timeline", lru_cache(_REMEMBERED_CASES)(clusters.timeline)),
        _on_case("/answers", lambda n, r: session.give(n, r.revision, r.answer), AnswerRequest),
        _on_case("/undo", lambda n, r: session.undo(n, r.revision, r.id), UndoRequest),
        _on_case("/trial", partial(views.trial_view, session), dict[int, list[float]]),
        Mount("/static", StaticFiles(directory=Path(__file__).parent / "static")),
    ]
    handlers = dict.fromkeys((IfonlyError, msgspec.DecodeError), _refuse)
    app = Starlette(routes=[Mount(f"/{token}", routes=routes)], exception_handlers=handlers)
    return LoopbackGuard(app, token)


def _on_case(suffix: str, call: Callable[..., Any], body: Any = None) -> Route:
    """A route that calls with the case's number and, for a POST, with a body of type `body`."""

    async def endpoint(request: Request) -> Response:
        sent = [msgspec.json.decode(await request.body(), type=body)] if body else []
        return _json(await run_in_threadpool(call, request.path_params["case"], *sent))

    return Route(f"/api/cases/{{case:int}}{suffix}", endpoint, methods=["POST" if body else "GET"])


def _json(content: Any, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")


def _refuse(request: Request, error: Exception) -> Response:
    return _json({"error": str(error)}, 409 if isinstance(error, StaleError) else 400)
