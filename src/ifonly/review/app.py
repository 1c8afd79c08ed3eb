"""The routes of the review app. Each parses a request, calls the session and encodes the result."""

import mimetypes
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from ifonly.errors import IfonlyError, cause
from ifonly.fleet.status import STATES
from ifonly.report.html import render
from ifonly.review import board, panels, revising, views
from ifonly.review.answers import LONGEST_NOTE, Answer
from ifonly.review.groups import Groups
from ifonly.review.security import LoopbackGuard
from ifonly.review.session import ReviewSession, StaleError

Number = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]


class AnswerRequest(msgspec.Struct):
    revision: int
    answer: Answer


class UndoRequest(msgspec.Struct):
    revision: int
    id: Number
    undone: bool = True


class NameRequest(msgspec.Struct):
    cases: list[Number]
    name: str


def create_app(session: ReviewSession, token: str) -> LoopbackGuard:
    """The app, under the path /TOKEN/."""
    # The Windows registry may call these text/plain, which browsers refuse to run or apply.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")
    parts, groups = panels.Panels(session), Groups(session)
    exports: dict[str, Callable[[Path], Any]] = {
        "cases.csv": session.study.export,
        "cases.parquet": session.study.export,
        "labels.csv": session.export_labels,
        "constraints.toml": session.export_constraints,
    }

    def page(request: Request) -> Response:
        values = {"session": session, "longest_note": LONGEST_NOTE, "states": STATES}
        return HTMLResponse(render(__package__, "review.html", None, **values))

    def fleet_page(request: Request) -> Response:
        with panels.DRAWING:
            return HTMLResponse(session.study.to_html())

    def export(request: Request) -> Response:
        name = request.url.path.rpartition("/")[2]
        with tempfile.TemporaryDirectory() as folder:
            exports[name](path := Path(folder, name))
            headers = {"Content-Disposition": f'attachment; filename="{name}"'}
            return Response(path.read_bytes(), 200, headers, "application/octet-stream")

    def give(case: int, sent: AnswerRequest) -> dict[str, Any]:
        given = session.give(case, sent.revision, sent.answer)
        return views.answers_view(session, case) | {"given": given}

    def undo(case: int, sent: UndoRequest) -> dict[str, Any]:
        session.undo(case, sent.revision, sent.id, sent.undone)
        return views.answers_view(session, case)

    case = "cases/{case:int}"
    routes = [
        Route("/", page),
        Route("/fleet.html", fleet_page),
        *(Route(f"/export/{name}", export) for name in exports),
        _api("board", partial(board.board_view, session), query=board.BoardFilters),
        _api("machines/{machine:int}", partial(board.machine_view, session)),
        _api("groups", groups.view),
        _api("names", lambda sent: groups.name(sent.cases, sent.name), body=NameRequest),
        _api("queue", partial(views.queue_view, session, groups), query=views.QueueFilters),
        _api("revise", partial(revising.catch_up, session), body=list[int]),
        _api(case, partial(views.case_view, session)),
        *(_api(f"{case}/{name}", partial(parts.part, name)) for name in panels.NAMES),
        _api(f"{case}/answers", give, body=AnswerRequest),
        _api(f"{case}/undo", undo, body=UndoRequest),
        _api(f"{case}/trial", partial(views.trial_view, session), body=dict[int, list[float]]),
        Mount("/static", StaticFiles(directory=Path(__file__).parent / "static")),
    ]
    handlers = dict.fromkeys((IfonlyError, msgspec.DecodeError, Exception), _refuse)
    app = Starlette(routes=[Mount(f"/{token}", routes=routes)], exception_handlers=handlers)
    return LoopbackGuard(app, token)


def _api(path: str, call: Callable[..., Any], query: Any = None, body: Any = None) -> Route:
    """A route that calls with the numbers in its path, then a GET's `query` or a POST's `body`."""

    async def endpoint(request: Request) -> Response:
        values = list(request.path_params.values())
        if query:
            values.append(msgspec.convert(dict(request.query_params), query, strict=False))
        if body:
            values.append(msgspec.json.decode(await request.body(), type=body))
        return _json(await run_in_threadpool(call, *values))

    return Route(f"/api/{path}", endpoint, methods=["POST" if body else "GET"])


def _json(content: Any, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")


def _refuse(request: Request, error: Exception) -> Response:
    if not isinstance(error, IfonlyError | msgspec.DecodeError):
        return _json({"error": f"The review server failed ({cause(error)})."}, 500)
    return _json({"error": str(error)}, 409 if isinstance(error, StaleError) else 400)
