"""The routes. All of them only read."""

import mimetypes
from pathlib import Path
from typing import Annotated, Literal

import uvicorn
from fastapi import FastAPI, Query, Request, Response
from fastapi.responses import FileResponse, JSONResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles

from cellfed_server.dashboard import cells, comparison, downloads, metrics, runs, study
from cellfed_server.dashboard.catalog import Catalog, NotFoundError, explain
from cellfed_server.dashboard.guard import Guard
from cellfed_server.studies.folder import RESULTS
from channel_emulator.errors import InputError

STATIC = Path(__file__).parent / "static"
MAX_HOP_ROUNDS = 200

Offset = Annotated[int, Query(ge=0, lt=2**40)]
StudyId = Annotated[str, Query(alias="study")]
RunFile = Literal["rounds.csv", "nodes.csv", "scenario.toml", "model.safetensors"]


def build_app(directory: Path, token: str | None = None) -> FastAPI:
    catalog, app = Catalog(directory), FastAPI(openapi_url=None)
    app.middleware("http")(Guard(token))

    @app.exception_handler(InputError)
    @app.exception_handler(OSError)
    def refuse(_: Request, error: InputError | OSError) -> Response:
        return PlainTextResponse(explain(error), 404 if isinstance(error, NotFoundError) else 422)

    @app.get("/api/overview")
    def overview() -> Response:
        return JSONResponse(runs.overview(catalog))

    @app.get("/api/runs")
    def run_list(search: str = "", page: Annotated[int, Query(ge=1)] = 1) -> Response:
        return JSONResponse(runs.list_runs(catalog, search, page))

    @app.get("/api/run")
    def one_run(run: str, cursor: str = "") -> Response:
        return JSONResponse(runs.describe_run(catalog, run, cursor))

    @app.get("/api/cell")
    def cell(run: str, offset: Offset) -> Response:
        return JSONResponse(cells.cell_at(catalog.folder(run), offset).model_dump())

    @app.get("/api/hops")
    def hops(run: str, offset: Offset, count: Annotated[int, Query(ge=1, le=MAX_HOP_ROUNDS)]) -> Response:
        return JSONResponse(cells.hops(catalog.folder(run), offset, count))

    @app.get("/api/distance")
    def distance(run: str) -> Response:
        folder = catalog.folder(run)
        return JSONResponse(cells.success_by_distance(folder, folder.scenario().cell))

    @app.get("/api/compare")
    def compare(run: Annotated[list[str], Query()]) -> Response:
        return JSONResponse(comparison.compare(catalog, run))

    @app.get("/api/study")
    def one_study(study_id: StudyId) -> Response:
        return JSONResponse(study.describe_study(catalog, study_id))

    @app.get(f"/download/{RESULTS}")
    def download_results(study_id: StudyId) -> Response:
        return _attachment(RESULTS, (catalog.study(study_id).path / RESULTS).read_bytes())

    @app.get("/download/runs.csv")
    def download_list(search: str = "") -> Response:
        return _attachment("runs.csv", downloads.runs_csv(catalog, search))

    @app.get("/download/{name}")
    def download(name: RunFile, run: str) -> Response:
        folder = catalog.folder(run)
        if name.endswith(".csv"):
            table = downloads.rounds_csv if name == "rounds.csv" else downloads.nodes_csv
            return _attachment(name, table(folder))
        if not (folder.path / name).is_file():
            raise NotFoundError(f"{folder.path} has no {name}. A run writes its model after round 1.")
        return FileResponse(folder.path / name, filename=name, media_type="application/octet-stream")

    @app.get("/metrics")
    def prometheus() -> Response:
        return Response(metrics.exposition(catalog), media_type=metrics.CONTENT_TYPE)

    mimetypes.add_type("text/javascript", ".js")  # Windows may say otherwise, and modules then do not load
    app.mount("/", StaticFiles(directory=STATIC, html=True))
    return app


def build_server(directory: Path, token: str | None) -> uvicorn.Server:
    """No access log: it would hold the token."""
    app = build_app(directory, token)
    return uvicorn.Server(
        uvicorn.Config(app, log_level="warning", access_log=False, ws="none", timeout_graceful_shutdown=1)
    )


def _attachment(name: str, text: str | bytes) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(text, headers=headers, media_type="text/csv")
