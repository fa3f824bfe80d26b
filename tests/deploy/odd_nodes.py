"""Nodes that are not quite ours: `idle KIT...` load no torch, and `faulty KIT` spoils its replies."""

import sys
import threading
import time
from pathlib import Path

import numpy as np
from flwr.app import Message

from cellfed_client.enrolment import Enrolment
from cellfed_client.node import Node
from cellfed_client.wire import Packet, Request


def _as_floats(change):
    return lambda payload: change(np.frombuffer(payload, "<f4")).tobytes()


SPOILERS = [
    _as_floats(lambda update: update * np.nan),
    _as_floats(lambda update: update[:-1]),
    _as_floats(lambda update: np.full_like(update, 1e30)),
    lambda payload: bytes(20_000_000),
]


def faulty(message, context):
    from cellfed_client.client_app import app

    reply = app(message, context)
    packet = Packet.of(reply.content)
    if not packet.parts:
        return reply
    spoil = SPOILERS[Request.model_validate_json(Packet.of(message.content).header).round % len(SPOILERS)]
    spoiled = Packet(packet.header, [*packet.parts[:-1], spoil(packet.parts[-1])])
    return Message(spoiled.to_content(), reply_to=message)


def crashing(message, context):
    from cellfed_client.client_app import app

    if message.metadata.message_type == "train":
        raise MemoryError
    return app(message, context)


def idle(message, context):
    raise AssertionError("An idle station sends nothing.")


if __name__ == "__main__":
    behaviour = {"faulty": faulty, "crashing": crashing, "idle": idle}[sys.argv[1]]
    for kit in sys.argv[2:]:
        threading.Thread(target=Node(Enrolment.read(Path(kit)), behaviour, {"cores": 1}).run).start()
        time.sleep(0.1)
