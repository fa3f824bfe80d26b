"""The station's main loop. When the SuperLink or the gate dies, it starts both anew."""

import logging
import os
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import httpx

from cellfed_client.enrolment import AUTHORITY_FILE
from cellfed_client.walk_in import KEYS, TRUST
from cellfed_server.local.superlink import OF_THE_STATION, SuperLink
from cellfed_server.run_names import RUNS_VARIABLE, STATION_FILE
from cellfed_server.run_text import closing_summary
from cellfed_server.station.addresses import certified_hosts
from cellfed_server.station.admission import Admission
from cellfed_server.station.assignments import active_run
from cellfed_server.station.certificates import Authority
from cellfed_server.station.gate import Gate
from cellfed_server.station.home import Home, Site
from cellfed_server.station.keeper import RunKeeper, mark_stopped
from cellfed_server.station.registry import enrolled_keys
from channel_emulator.errors import InputError, RunError
from channel_emulator.runs.files import replace_file, to_json, writing
from channel_emulator.runs.folder import RunFolder

logger = logging.getLogger("cellfed.station")

TICK_SECONDS = 0.5
TICKS_PER_SURVEY = 4


@dataclass
class Station:
    home: Home
    site: Site
    listen: str
    """HOST:PORT of the gate."""
    control_port: int
    walk_in_folder: Path | None
    health_file: Path | None
    _complaint: str = ""

    def serve(self) -> NoReturn:
        """Until interrupted. The caller has occupied the home."""
        authority = Authority(self.home)
        os.environ[RUNS_VARIABLE] = str(self.site.runs)
        if self.walk_in_folder:
            with writing(self.walk_in_folder):
                for part in (KEYS, TRUST):
                    (self.walk_in_folder / part).mkdir(parents=True, exist_ok=True)
            replace_file(self.walk_in_folder / TRUST / AUTHORITY_FILE, authority.certificate)
        try:
            while True:
                logger.error("%s\nStarting again.", self._serve_until_fault(authority))
        finally:
            with suppress(InputError):
                if folder := active_run(self.home.assignment()):
                    mark_stopped(folder, wait_seconds=1.0)

    def _serve_until_fault(self, authority: Authority) -> str:
        with ExitStack() as stack:
            scratch = stack.enter_context(self.home.scratch())
            superlink = stack.enter_context(closing(SuperLink(scratch, self.control_port, OF_THE_STATION)))
            superlink.wait_until_up()
            admission, keys = Admission(superlink.control), enrolled_keys(self.home, self.walk_in_folder)
            admission.update(keys)
            credentials = authority.issue(certified_hosts(self.site.address))
            gate = Gate(scratch / "gate", self.listen, superlink.address, credentials, keys.values())
            stack.callback(gate.close)
            gate.wait_until_up()
            self._announce()
            keeper, tick = RunKeeper(superlink.control), 0
            try:
                while True:
                    tick += 1
                    for name, part in (("SuperLink", superlink), ("gate", gate)):
                        if not part.process.is_running:
                            raise RunError(f"The {name} has ended.\n{part.process.last_words()}")
                    if admission.update(keys := enrolled_keys(self.home, self.walk_in_folder)):
                        gate.admit(keys.values())
                    self._tend(keeper, admission if tick % TICKS_PER_SURVEY == 1 else None)
                    time.sleep(TICK_SECONDS)
            except httpx.HTTPError as error:
                return f"The SuperLink does not answer: {error}"
            except RunError as error:
                return str(error)

    def _announce(self) -> None:
        logger.info(
            "The station is up. Nodes reach it at %s, and runs go to %s.", self.site.address, self.site.runs
        )
        with suppress(InputError):  # the first tick reports it
            assignment = self.home.assignment()
            if active_run(assignment) is None:
                logger.info("It has nothing to train. Give it a run with: cellfed submit SCENARIO.toml")
                if assignment.run:
                    mark_stopped(last := RunFolder(assignment.run), wait_seconds=1.0)
                    logger.info("Its last run:\n%s", closing_summary(last, resume_with="cellfed submit"))

    def _tend(self, keeper: RunKeeper, admission: Admission | None) -> None:
        """A full disk or a damaged run folder is reported once, and the nodes stay connected."""
        try:
            assignment = self.home.assignment()
            keeper.follow(assignment)
            if admission is None:
                return
            state = {
                "updated_at": time.time(),
                "address": self.site.address,
                "run": assignment.run and assignment.run.name,
                "nodes": admission.survey(),
            }
            replace_file(self.site.runs / STATION_FILE, to_json(state), durable=False)
            if self.health_file:
                replace_file(self.health_file, b"", durable=False)
            self._complaint = ""
        except (InputError, RunError) as error:
            if str(error) != self._complaint:
                logger.error(error)
            self._complaint = str(error)
