"""Serve the dashboard beside a run, in a process of its own so that it never holds up training."""

import os
import shlex
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

from cellfed_server.dashboard.address import LOOPBACK
from cellfed_server.local.processes import Child, free_port

_FAREWELL_SECONDS = 1.0


@contextmanager
def serving_beside(run: Path, say: Callable[[str], None]) -> Iterator[None]:
    """Serve the run's parent folder. If that fails, say why and let the run go on."""
    run, port = run.resolve(), free_port()
    parent = run.parent.relative_to(Path.cwd()) if run.parent.is_relative_to(Path.cwd()) else run.parent
    command = [sys.executable, "-m", "cellfed_server", "dashboard", f"--port={port}", "--", str(parent)]
    with TemporaryDirectory() as logs, closing(Child(command, os.environ, Path(logs, "log"))) as child:
        while child.is_running and not _is_listening(port):
            time.sleep(0.05)
        if child.is_running:
            say(f"Dashboard   http://{LOOPBACK}:{port}/#run?{urlencode({'run': run.name})}")
            say(f"It closes with the run. Open it again with: cellfed dashboard {shlex.quote(str(parent))}")
        else:
            say(f"The dashboard did not start, and the run goes on without it. {child.last_words()}")
        yield
        time.sleep(_FAREWELL_SECONDS)  # lets an open page fetch the last round


def _is_listening(port: int) -> bool:
    with suppress(OSError), socket.create_connection((LOOPBACK, port), timeout=1):
        return True
    return False
