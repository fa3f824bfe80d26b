"""Time how long the page takes to draw a long run, a large folder and a large study.

    python tests/dashboard/time_opening.py build/opening

The first call fills that folder. Each opening is the first request to a new server.
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import psutil
from playwright.sync_api import sync_playwright

sys.path.insert(0, str(Path(__file__).parent.parent))
from dashboard.conftest import launch_chromium
from support import CELLFED, as_arguments

from cellfed_server.studies.folder import MANIFEST, RUNS, Manifest, PointRecord

MODEL = """from torch import nn
def tiny(): return nn.Sequential(nn.AvgPool2d(4), nn.Flatten(), nn.Linear(49, 10))
"""
VIEWS = {
    "A run of 10,000 rounds": ("long", "", "text=/^Round 10,000 ·/"),
    "The list of 1,000 runs": (f"study/{RUNS}", "#runs", "text=Page 1 of 20"),
    "A study of 1,000 runs": ("study", "", "text=1,000 of 1,000 runs complete"),
}


def fill(folder):
    """The study is 1,000 copies of one run of 200 rounds."""
    folder.mkdir(parents=True)
    (folder / "model.py").write_text(MODEL)
    small = {
        "learning.model": "model.py:tiny",
        "learning.samples_per_device": 10,
        "learning.eval_samples": 99,
    }
    for name, rounds in (("long", 10_000), ("short", 200)):
        settings = as_arguments(small | {"learning.rounds": rounds})
        subprocess.run([*CELLFED, "run", f"--out={name}", *settings], cwd=folder, check=True)
    points = [
        PointRecord(variant=f"v{i}", values={}, settings={}, seed=0, runs=[f"{i}-{j}" for j in range(20)])
        for i in range(50)
    ]
    manifest = Manifest(name="study", points=points)
    for name in manifest.run_names:
        shutil.copytree(folder / "short", folder / "study" / RUNS / name, copy_function=os.link)
    (folder / "study" / MANIFEST).write_text(manifest.model_dump_json())


def clocks():
    """Wall time, and the CPU time of the server and the browser, which a busy machine does not stretch."""
    return time.perf_counter(), sum(sum(one.cpu_times()[:4]) for one in psutil.Process().children(True))


def opening_seconds(browser, directory, route, drawn):
    command = [*CELLFED, "dashboard", directory, "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, browser.new_page() as page:
        try:
            address, started = server.stdout.readline().split()[-1], clocks()
            page.goto(address + route)
            page.wait_for_selector(drawn, timeout=120_000)
            return [now - before for now, before in zip(clocks(), started, strict=True)]
        finally:
            server.terminate()


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    if not folder.exists():
        fill(folder)
    with sync_playwright() as playwright, launch_chromium(playwright) as browser:
        for label, (name, route, drawn) in VIEWS.items():
            seconds = [opening_seconds(browser, folder / name, route, drawn) for _ in range(3)]
            wall, cpu = map(median, zip(*seconds, strict=True))
            print(f"{label}: {wall:.2f} s, {cpu:.2f} s of CPU (medians of {len(seconds)})")
