"""The application: the page's files, the API and a health check, behind the guard."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from importlib.resources import files

from fastapi import FastAPI, Request, Response, Security
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from colocast.errors import InputError
from colocast.study.model import Model
from colocast.version import __version__
from colocast.web.access import Access
from colocast.web.api import routes
from colocast.web.guard import Guard
from colocast.web.limits import Limits, Refusal
from colocast.web.responses import as_json, failure
from colocast.web.served import Served
from colocast.web.work import Work

_MEDIA = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


def create_app(
    models: Mapping[str, Model], access: Access | None = None, limits: Limits | None = None
) -> ASGIApp:
    """An ASGI application. Without a token in `access`, it answers only this computer."""
    access, limits = access or Access(), limits or Limits()
    served = {name: Served.of(model) for name, model in models.items()}
    work = Work(limits.batches)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        app.openapi()
        for own in served.values():
            await work.single(own.warm)
        yield

    app = FastAPI(
        title="colocast",
        version=__version__,
        summary="A research tool, not a medical device.",
        lifespan=lifespan,
        # These two pages load their scripts from another site.
        docs_url=None,
        redoc_url=None,
        # A redirect would repeat the Host that the client sent.
        redirect_slashes=False,
        # Its records of failed requests can hold their values.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    for kind in (InputError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _explain_failure)
    # This only declares the scheme in the OpenAPI document. `Guard` checks the token.
    security = [Security(HTTPBearer(auto_error=False))] if access.token else []
    app.include_router(routes(served, work, limits), dependencies=security)
    _add_page(app)

    @app.head("/health", include_in_schema=False)
    @app.get("/health")
    async def health() -> Response:
        """It answers once every model is loaded and warm."""
        return as_json({"status": "ok"})

    return Guard(app, access, limits)


def _add_page(app: FastAPI) -> None:
    # Held in memory, so that no request ever names a path on the disk.
    assets = {
        file.name: (file.read_bytes(), media)
        for file in (files("colocast.web") / "static").iterdir()
        if (media := _MEDIA.get(file.name.rpartition(".")[2]))
    }

    @app.api_route("/static/{name}", methods=["GET", "HEAD"], include_in_schema=False)
    async def asset(name: str) -> Response:
        if name not in assets:
            raise Refusal(404, "There is no such file.")
        return Response(assets[name][0], media_type=assets[name][1])

    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    async def page() -> Response:
        return await asset("index.html")


async def _explain_failure(_: Request, error: Exception) -> Response:
    if isinstance(error, InputError):
        return failure(422, str(error))
    if isinstance(error, HTTPException):
        return failure(error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        # What follows a time's name is only the name of one of its possible types.
        is_time = first["loc"][1:2] in (("landmark",), ("horizon",))
        where = ".".join(str(part)[:60] for part in first["loc"][: 2 if is_time else 3])
        return failure(422, f"{where}: {first['msg']}. Send JSON, as /openapi.json describes.")
    return failure(500, "The server failed, and gave no result. Its log says where.")
