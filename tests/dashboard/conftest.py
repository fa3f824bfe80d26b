"""Real runs, trained once, and a dashboard on a copy of them."""

import json
import shutil
import threading
from contextlib import closing

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright
from support import QUICK, as_arguments, cellfed, train

from cellfed_server.dashboard.address import LOOPBACK, listen
from cellfed_server.dashboard.app import build_server
from cellfed_server.studies.folder import StudyFolder

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
BOARDS = {"fleet.population": "nodes", "fleet.devices": 4, "cell.mobility": "static"}
RUNS = {
    "ideal": {"radio.scheme": "ideal"},
    "analog": {"radio.scheme": "analog", "cell.density": 2},
    "boards": BOARDS | {"cell.radius_m": 200, "radio.deadline_seconds": 1},
    "digital": {"learning.rounds": 12, "learning.target_accuracy": 0.99},
}


@pytest.fixture(scope="session")
def originals(tmp_path_factory):
    path = tmp_path_factory.mktemp("originals")
    for name, values in RUNS.items():
        train(path / name, values, cores=1)
    return path


@pytest.fixture
def runs(originals, tmp_path):
    """`digital` is the latest."""
    return shutil.copytree(originals, tmp_path / "runs")


@pytest.fixture(scope="session")
def original_study(tmp_path_factory):
    path = tmp_path_factory.mktemp("study")
    (path / "study.toml").write_text('[sweep]\npaths = 2\n"cell.density" = [1, 5]\n')
    settings = as_arguments(QUICK | {"learning.target_accuracy": 0.99})
    swept = cellfed("sweep", "study.toml", "--out=sweep", "--jobs=1", *settings, cwd=path)
    assert swept.returncode == 0, swept.stderr
    return path / "sweep"


@pytest.fixture
def study(original_study, tmp_path):
    return StudyFolder(shutil.copytree(original_study, tmp_path / "dir" / "sweep"))


class Served(httpx.Client):
    """A dashboard on a thread, and a client of it."""

    def __init__(self, directory, token=None, port=0):
        listener = listen(LOOPBACK, port)
        self.port = listener.getsockname()[1]
        self.address = f"http://{LOOPBACK}:{self.port}/"
        super().__init__(base_url=self.address, trust_env=False, timeout=120)
        self._server = build_server(directory, token)
        self._thread = threading.Thread(target=self._server.run, args=([listener],))
        self._thread.start()

    def api(self, name, **parameters):
        response = self.get(f"api/{name}", params=parameters)
        assert response.status_code == 200, response.text
        return response.json()

    def close(self):
        super().close()
        self._server.should_exit = True
        self._thread.join()


@pytest.fixture
def serve():
    started = []

    def start(*arguments, **options):
        started.append(Served(*arguments, **options))
        return started[-1]

    yield start
    for served in started:
        served.close()


@pytest.fixture
def served(serve, runs):
    return serve(runs)


@pytest.fixture
def amend():
    """Change or make a JSON file, at one stroke as its writer would."""

    def write(path, **fields):
        partial = path.with_name(".partial")
        partial.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | fields))
        partial.replace(path)

    return write


def launch_chromium(playwright):
    offline = ["background-networking", "component-update", "sync", "quic", "gpu"]
    flags = [f"--disable-{feature}" for feature in offline]
    flags += ["--no-first-run", f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}"]
    return playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("neither Chromium nor Chrome is on PATH")
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright, launch_chromium(playwright) as opened:
        yield opened


@pytest.fixture
def page(browser):
    """Fails its test on a script error, a breach of the security policy or a request to another host."""
    faults = []
    with closing(browser.new_context(viewport={"width": 1440, "height": 1400})) as context:
        context.set_default_timeout(120_000)
        opened = context.new_page()
        opened.on("pageerror", faults.append)
        opened.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        opened.on(
            "request", lambda sent: sent.url.startswith(f"http://{LOOPBACK}:") or faults.append(sent.url)
        )
        yield opened
    assert not faults
