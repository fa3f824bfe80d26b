"""A long-lived Flower node: it keeps torch, the model and the data loaded between messages."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import httpx
from flwr.app import Context, Error, Message, RecordDict, UserConfig

from cellfed_client.allocator import return_freed_memory
from cellfed_client.diagnosis import diagnose
from cellfed_client.enrolment import Enrolment
from cellfed_client.flower_internals import MAX_WAIT_SECONDS, FleetConnection, MessageLostError
from cellfed_client.polling import Polling
from cellfed_client.wire import GREET

logger = logging.getLogger("cellfed.node")

HEARTBEAT_SECONDS = 8.0
HEARTBEAT_RETRY_SECONDS = 1.0
MIN_RETRY_SECONDS = 0.1
MAX_RETRY_SECONDS = 5.0
_REPEAT_WARNING_SECONDS = 60.0
_CLIENT_APP_RAISED = 2  # Flower's error code


class Node:
    def __init__(
        self,
        enrolment: Enrolment,
        app: Callable[[Message, Context], Message],
        config: UserConfig,
        health_file: Path | None = None,
    ) -> None:
        self._enrolment, self._app, self._health_file = enrolment, app, health_file
        self._config = config | {"name": enrolment.name}
        self._connection = FleetConnection(enrolment.station, enrolment.key, enrolment.tls)

    def run(self) -> None:
        """Serve the station for ever, and join it again after any break."""
        retry_seconds, warning, warned_at = MIN_RETRY_SECONDS, "", 0.0
        while True:
            try:
                self._join()
                retry_seconds = MIN_RETRY_SECONDS
                self._serve()
            except (httpx.HTTPError, *MessageLostError) as error:
                cause = diagnose(error, self._enrolment.station)
                latest = f"{cause} Trying again in {retry_seconds:.1f} s."
                # A board may wait for weeks, and its log is on an SD card.
                if latest != warning or time.monotonic() - warned_at > _REPEAT_WARNING_SECONDS:
                    logger.warning(latest)
                    warning, warned_at = latest, time.monotonic()
            finally:
                # A message may have been lost. A new session tells the station to hand its work out again.
                self._connection.deactivate()
            time.sleep(retry_seconds)
            retry_seconds = min(2 * retry_seconds, MAX_RETRY_SECONDS)

    def _join(self) -> None:
        if self._enrolment.tls is None:
            self._connection.register()
        self._connection.activate()
        logger.info("%s has joined the station at %s.", self._enrolment.name, self._enrolment.station)
        self._show_health()

    def _serve(self) -> None:
        leaving = threading.Event()
        heart = threading.Thread(target=self._beat, args=(leaving,), daemon=True)
        heart.start()
        try:
            polling = Polling(MAX_WAIT_SECONDS)
            while True:
                asked_at = time.monotonic()
                if message := self._connection.receive():
                    polling.note_news()
                    started = time.monotonic()
                    self._connection.send(self._answer(message), time.monotonic() - started)
                    if message.metadata.message_type == GREET:
                        return_freed_memory()  # it has just dropped the last run's model and data
                    polling.begin()
                else:
                    time.sleep(polling.pause_seconds(asked_at))
        finally:
            leaving.set()
            heart.join()  # a heartbeat after the goodbye would bring the session back to life

    def _answer(self, message: Message) -> Message:
        context = Context(message.metadata.run_id, self._connection.node_id, self._config, RecordDict(), {})
        try:
            return self._app(message, context)
        except Exception as error:
            logger.exception("The ClientApp failed.")
            return Message(Error(_CLIENT_APP_RAISED, f"{type(error).__name__}: {error}"), reply_to=message)

    def _beat(self, leaving: threading.Event) -> None:
        """On a thread of its own, so that a board that computes for minutes stays online."""
        pause_seconds = HEARTBEAT_SECONDS
        while not leaving.wait(pause_seconds):
            try:
                self._connection.heartbeat()
                self._show_health()
                pause_seconds = HEARTBEAT_SECONDS
            except httpx.HTTPError as error:
                logger.debug("A heartbeat was lost: %s", error)
                pause_seconds = HEARTBEAT_RETRY_SECONDS

    def _show_health(self) -> None:
        if self._health_file:
            with suppress(OSError):  # which then shows as ill health
                self._health_file.touch()
