"""What the gate must know of the calls that nodes make."""

from base64 import b64encode

from cryptography.hazmat.primitives.asymmetric import ec
from flwr.supercore.constant import FLEET_HTTP_PUBLIC_KEY_HEADER
from flwr.supercore.primitives.asymmetric import public_key_to_bytes

KEY_HEADER = FLEET_HTTP_PUBLIC_KEY_HEADER
FLEET_PATH = "/v1/fleet/"
BULK_CALL = "push-object"
NODE_CALLS = (
    *("activate-node", "deactivate-node", "send-node-heartbeat", "get-run", "get-fab"),
    *("pull-messages", "push-messages", "pull-object", BULK_CALL, "confirm-message-received"),
)
"""The Fleet API, less the calls with which a node registers and unregisters itself."""


def key_in_header(key: ec.EllipticCurvePublicKey) -> str:
    """A public key as a node sends it with every request."""
    return b64encode(public_key_to_bytes(key)).decode()
