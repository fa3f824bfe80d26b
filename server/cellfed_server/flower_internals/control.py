"""How the station tells a SuperLink which nodes to admit and which app to run."""

from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version

import httpx
import tomli_w
from cryptography.hazmat.primitives.asymmetric import ec
from flwr.app import UserConfig
from flwr.cli.build import build_fab_from_files
from flwr.common.constant import HEARTBEAT_PATIENCE
from flwr.common.serde import user_config_to_proto
from flwr.proto import control_pb2
from flwr.proto.fab_pb2 import Fab
from flwr.supercore.constant import NodeStatus
from flwr.supercore.control import ControlHttpClient
from flwr.supercore.primitives.asymmetric import public_key_to_bytes

APP = {
    "publisher": "cellfed",
    "components": {
        "serverapp": "cellfed_server.server_app:app",
        "clientapp": "cellfed_client.client_app:app",
    },
    "config": {"folder": "", "scenario": "", "wait-for-nodes": 1},
}


@dataclass(frozen=True)
class Contact:
    is_online: bool
    last_heartbeat: float | None


class Control:
    """The Control API of a SuperLink on loopback. Calls raise `httpx.HTTPError`."""

    def __init__(self, address: str) -> None:
        self._client = ControlHttpClient(f"http://{address}", verify=False)

    def close(self) -> None:
        self._client.close()

    def is_up(self) -> bool:
        with suppress(httpx.HTTPError):
            self._client.ListNodes(control_pb2.ListNodesRequest())
            return True
        return False

    def register(self, name: str, key: ec.EllipticCurvePublicKey) -> int:
        request = control_pb2.RegisterNodeRequest(public_key=public_key_to_bytes(key), name=name)
        return self._client.RegisterNode(request).node_id

    def unregister(self, node_id: int) -> None:
        self._client.UnregisterNode(control_pb2.UnregisterNodeRequest(node_id=node_id))

    def contacts(self) -> dict[int, Contact]:
        """By node id."""
        contacts = {}
        for node in self._client.ListNodes(control_pb2.ListNodesRequest()).nodes_info:
            is_online = node.status == NodeStatus.ONLINE
            patience = HEARTBEAT_PATIENCE * node.heartbeat_interval
            contacts[node.node_id] = Contact(is_online, node.online_until - patience if is_online else None)
        return contacts

    def stop_run(self, run_id: int) -> None:
        with suppress(httpx.HTTPStatusError):  # it has ended already
            self._client.StopRun(control_pb2.StopRunRequest(run_id=run_id))

    def start_run(self, config: UserConfig) -> int:
        """Start our app. Its bundle only names the ServerApp and ClientApp, which are installed."""
        project = {
            "project": {"name": "cellfed", "version": version("cellfed")},
            "tool": {"flwr": {"app": APP}},
        }
        bundle, _ = build_fab_from_files({"pyproject.toml": tomli_w.dumps(project).encode()})
        request = control_pb2.StartRunRequest(
            fab=Fab(content=bundle), override_config=user_config_to_proto(config)
        )
        return self._client.StartRun(request).run_id

    def why_ended(self, run_id: int) -> str | None:
        """None while the run goes on."""
        status = self._client.ListRuns(control_pb2.ListRunsRequest(run_id=run_id)).run_dict[run_id].status
        return f"{status.sub_status} {status.details}".strip() if status.status == "finished" else None
