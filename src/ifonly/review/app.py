"""The routes of the review app. Each parses a request, calls the desk and encodes the result."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from ifonly.data.io.export import write_table
from ifonly.errors import IfonlyError
from ifonly.report.html import render
from ifonly.review import answers, feedback, views
from ifonly.review.desk import Desk
from ifonly.review.examples import DRAWING, Examples
from ifonly.review.guard import Guard
from ifonly.review.queue import Filters, queue


class Giving(msgspec.Struct):
    revision: int
    answer: answers.Answer


class Undoing(msgspec.Struct):
    revision: int
    id: Annotated[int, msgspec.Meta(ge=0, lt=2**62)]


def create_app(desk: Desk, token: str) -> Guard:
    """The app, under the path /TOKEN/."""
    examples = Examples(desk)
    exports: dict[str, Callable[[Path], Any]] = {
        "cases.csv": desk.study.export,
        "cases.parquet": desk.study.export,
        "labels.csv": lambda path: write_table(feedback.labels(desk.study), path),
        "constraints.toml": desk.export_constraints,
    }

    def page(request: Request) -> Response:
        values = {"desk": desk, "longest_note": answers.LONGEST_NOTE}
        return HTMLResponse(render(__package__, "review.html", **values))

    def fleet_page(request: Request) -> Response:
        with DRAWING:
            return HTMLResponse(desk.study.to_html())

    def export(request: Request) -> Response:
        name = request.url.path.rpartition("/")[2]
        with tempfile.TemporaryDirectory() as folder:
            exports[name](path := Path(folder, name))
            headers = {"Content-Disposition": f'attachment; filename="{name}"'}
            return Response(path.read_bytes(), 200, headers, "application/octet-stream")

    def listed(request: Request) -> Response:
        filters = msgspec.convert(dict(request.query_params), Filters, strict=False)
        return _json(queue(desk, filters))

    routes = [
        Route("/", page),
        Route("/fleet.html", fleet_page),
        *(Route(f"/export/{name}", export) for name in exports),
        Route("/api/queue", listed),
        _on_case("", None, lambda case: views.case_view(desk, case)),
        _on_case("/examples", None, lambda case: examples.part(case, "examples")),
        _on_case("/timeline", None, lambda case: examples.part(case, "timeline")),
        _on_case(
            "/answers", Giving, lambda case, sent: desk.give(case, sent.revision, sent.answer)
        ),
        _on_case(
            "/undo",
            Undoing,
            lambda case, sent: answers.undo(desk.path, case, sent.revision, sent.id),
        ),
        _on_case(
            "/trial",
            dict[int, list[float]],
            lambda case, sent: views.trial_view(desk, desk.assess(case, sent)),
        ),
        Mount("/static", StaticFiles(directory=Path(__file__).parent / "static")),
    ]
    handlers = dict.fromkeys((IfonlyError, msgspec.DecodeError), _refuse)
    return Guard(
        Starlette(routes=[Mount(f"/{token}", routes=routes)], exception_handlers=handlers), token
    )


def _on_case(suffix: str, body: Any, call: Callable[..., Any]) -> Route:
    """A route that calls with the case's number and, for a POST, with a body of type `body`."""

    async def endpoint(request: Request) -> Response:
        sent = [msgspec.json.decode(await request.body(), type=body)] if body else []
        return _json(await run_in_threadpool(call, request.path_params["case"], *sent))

    return Route(f"/api/cases/{{case:int}}{suffix}", endpoint, methods=["POST" if body else "GET"])


def _json(content: Any, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")


def _refuse(request: Request, error: Exception) -> Response:
    return _json({"error": str(error)}, 409 if isinstance(error, answers.StaleError) else 400)
