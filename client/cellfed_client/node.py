"""A long-lived Flower node: it keeps torch, the model and the data loaded between messages."""

import logging
import threading
import time

import httpx
from flwr.app import Context, Error, Message, RecordDict, UserConfig
from flwr.clientapp import ClientApp

from cellfed_client.flower_internals import FleetConnection, MessageLostError

logger = logging.getLogger("cellfed.node")

HEARTBEAT_SECONDS = 6.0
MIN_POLL_SECONDS = 0.01
MAX_POLL_SECONDS = 2.5
MAX_RETRY_SECONDS = 5.0
_CLIENT_APP_RAISED = 2  # Flower's error code


class Node:
    def __init__(
        self, connection: FleetConnection, app: ClientApp, config: UserConfig, registers_itself: bool
    ) -> None:
        self._connection, self._app, self._config = connection, app, config
        self._registers_itself = registers_itself

    def run(self) -> None:
        """Serve the station for ever, and join it again after any break."""
        retry_seconds = 0.1
        while True:
            try:
                if self._registers_itself:
                    self._connection.register()
                self._connection.activate()
                logger.info("Joined the station.")
                retry_seconds = 0.1
                self._serve()
            except (httpx.HTTPError, *MessageLostError) as error:
                logger.warning("No link to the station (%s). Trying again in %.1f s.", error, retry_seconds)
            finally:
                # A message may have been lost. A new session tells the station to hand its work out again.
                self._connection.deactivate()
            time.sleep(retry_seconds)
            retry_seconds = min(2 * retry_seconds, MAX_RETRY_SECONDS)

    def _serve(self) -> None:
        leaving = threading.Event()
        threading.Thread(target=self._beat, args=(leaving,), daemon=True).start()
        try:
            last_busy = time.monotonic()
            while True:
                if message := self._connection.receive():
                    started = time.monotonic()
                    self._connection.send(self._answer(message), time.monotonic() - started)
                    last_busy = time.monotonic()
                # Every poll costs the SuperLink CPU, so wait longer the longer nothing has come.
                time.sleep(min(MIN_POLL_SECONDS + (time.monotonic() - last_busy) / 8, MAX_POLL_SECONDS))
        finally:
            leaving.set()

    def _answer(self, message: Message) -> Message:
        context = Context(message.metadata.run_id, self._connection.node_id, self._config, RecordDict(), {})
        try:
            return self._app(message, context)
        except Exception as error:
            logger.exception("The ClientApp failed.")
            return Message(Error(_CLIENT_APP_RAISED, f"{type(error).__name__}: {error}"), reply_to=message)

    def _beat(self, leaving: threading.Event) -> None:
        """On a thread of its own, so that a board that computes for minutes stays online."""
        while not leaving.wait(HEARTBEAT_SECONDS):
            try:
                self._connection.heartbeat()
            except httpx.HTTPError as error:
                logger.debug("A heartbeat was lost: %s", error)
