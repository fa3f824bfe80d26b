"""Keep the SuperLink in step with who is enrolled."""

import logging
from dataclasses import dataclass
from typing import Any

from cryptography.hazmat.primitives.asymmetric import ec

from cellfed_server.flower_internals.control import Control

logger = logging.getLogger("cellfed.station")


@dataclass
class _Member:
    key: ec.EllipticCurvePublicKey
    node_id: int
    is_online: bool = False
    last_contact: float | None = None


class Admission:
    def __init__(self, control: Control) -> None:
        self._control = control
        self._members: dict[str, _Member] = {}

    def update(self, keys: dict[str, ec.EllipticCurvePublicKey]) -> bool:
        """Return whether anything has changed."""
        gone = [name for name, member in self._members.items() if keys.get(name) != member.key]
        for name in gone:
            self._control.unregister(self._members.pop(name).node_id)
            logger.info("The key of %s is %s.", name, "replaced" if name in keys else "revoked")
        new = [name for name in keys if name not in self._members]
        for name in new:
            self._members[name] = _Member(keys[name], self._control.register(name, keys[name]))
        return bool(gone or new)

    def survey(self) -> list[dict[str, Any]]:
        """Log who has come and gone, and return the nodes of station.json."""
        contacts = self._control.contacts()
        for name, member in self._members.items():
            contact = contacts[member.node_id]
            if contact.is_online != member.is_online:
                logger.info("%s is %s.", name, "online" if contact.is_online else "offline")
            member.is_online = contact.is_online
            member.last_contact = contact.last_heartbeat or member.last_contact
        return [
            {"name": name, "online": member.is_online, "last_contact": member.last_contact}
            for name, member in self._members.items()
        ]
