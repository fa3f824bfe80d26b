"""What a station lets through, and what a node says when it is not let in."""

import http.client
import shutil
import socket
import stat
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import psutil
import pytest
from deploy.lab import NODE, Lab
from support import wait_until

from cellfed_client.enrolment import STATION_NAME, Enrolment, new_key
from cellfed_client.flower_internals import FleetConnection
from cellfed_server.flower_internals.fleet_api import KEY_HEADER, key_in_header
from cellfed_server.local.processes import free_port
from cellfed_server.station.gate import MAX_CALL_BYTES, MAX_OBJECT_BYTES


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with closing(Lab(tmp_path_factory.mktemp("lab"))) as lab:
        lab.kit("member")
        lab.start_station()
        yield lab


def status_of(lab, path, key=None, length=0, method="POST"):
    """The path goes out as it is spelled."""
    member = Enrolment.read(lab.kit("member"))
    with closing(http.client.HTTPConnection(lab.address)) as connection:
        link = socket.create_connection(("127.0.0.1", lab.port), timeout=30)
        connection.sock = member.tls.wrap_socket(link, server_hostname=STATION_NAME)
        headers = {
            KEY_HEADER: key_in_header((key or member.key).public_key()),
            "Content-Length": str(length),
            "Content-Type": "application/protobuf",
        }
        connection.request(method, path, headers=headers)
        return connection.getresponse().status


@pytest.mark.parametrize(
    "path",
    [
        "/v1/control/list-nodes",
        "/v1/control/start-run",
        "/v1/runtime/pull-messages",
        "/docs",
        "/v1/fleet/../control/list-nodes",
        "/v1/fleet/%2e%2e/control/list-nodes",
        "/v1/fleet/register-node",
        "/v1/fleet/register-node%0a",
        "/v1/fleet/unregister-node",
    ],
)
def test_an_enrolled_node_reaches_nothing_but_its_own_calls(lab, path):
    assert status_of(lab, path) == 404


def test_the_control_api_that_the_gate_hides_is_there(lab):
    url = f"http://127.0.0.1:{lab.control_port}/v1/control/list-nodes"
    assert httpx.post(url, headers={"Content-Type": "application/protobuf"}).status_code == 200


def test_a_call_needs_tls_an_enrolled_key_and_its_signature(lab):
    assert httpx.post(f"http://{lab.address}/v1/fleet/pull-messages").is_client_error
    assert status_of(lab, "/v1/fleet/pull-messages", key=new_key()) == 403
    assert status_of(lab, "/v1/fleet/pull-messages") == 401
    member = Enrolment.read(lab.kit("member"))
    connection = FleetConnection(lab.address, member.key, member.tls)
    connection.activate()
    assert connection.receive() is None
    connection.deactivate()


def test_a_large_body_is_refused_before_it_is_read(lab):
    assert status_of(lab, "/v1/fleet/push-object", length=MAX_OBJECT_BYTES + 1) == 413
    assert status_of(lab, "/v1/fleet/push-messages", length=MAX_CALL_BYTES + 1) == 413


def test_the_station_listens_on_two_ports_and_keeps_its_keys_private(lab):
    listening = {
        tuple(link.laddr)
        for process in lab.station.family()
        for link in process.net_connections()
        if link.status == psutil.CONN_LISTEN
    }
    assert listening == {("127.0.0.1", lab.port), ("127.0.0.1", lab.control_port)}
    secrets = [
        path for path in lab.folder.rglob("*") if path.is_file() and b"PRIVATE KEY" in path.read_bytes()
    ]
    assert {path.name for path in secrets} == {"authority.pem", "gate.pem", "node.key"}
    assert {stat.S_IMODE(path.stat().st_mode) for path in secrets} == {0o600}


def test_an_unreachable_station_is_retried_with_back_off(lab):
    node = lab.start("lost", [*NODE, lab.kit("member"), f"--station=127.0.0.1:{free_port()}"])
    node.wait_for("again in 1.6 s")
    assert "is unreachable" in node.log() and "Check the address" in node.log() and "in 0.4 s" in node.log()
    node.kill()


def test_another_service_is_named_as_a_wrong_address(lab):
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        node = lab.start("astray", [*NODE, lab.kit("member"), f"--station=127.0.0.1:{server.server_port}"])
        node.wait_for("Wrong address")
        node.kill()
        server.shutdown()


def test_a_wrong_authority_is_named(lab, tmp_path):
    node = lab.start("foreign", [*NODE, Lab(tmp_path).kit("foreign"), f"--station={lab.address}"])
    node.wait_for("Wrong CA")
    node.kill()


@pytest.mark.skipif(not shutil.which("faketime"), reason="needs Debian's faketime")
@pytest.mark.parametrize(
    ("offset", "words"), [("-40y", "behind the station"), ("+60", "ahead of the station")]
)
def test_a_wrong_clock_is_named(lab, offset, words):
    node = lab.start("untimely", ["faketime", "--exclude-monotonic", "-f", offset, *NODE, lab.kit("member")])
    node.wait_for("Wrong clock")
    assert words in node.log()
    node.kill()


def test_a_shared_enrolment_is_named_and_revoke_cuts_a_node_off(lab):
    node = lab.start_node("pi-1")
    wait_until(lambda: "pi-1" in lab.online())
    twin = lab.start("twin", [*NODE, lab.kit("pi-1")])
    twin.wait_for("two machines share one enrolment")
    twin.kill()
    lab.cellfed("revoke", "pi-1")
    node.wait_for("revoked")
    wait_until(lambda: "pi-1" not in [one["name"] for one in lab.state()["nodes"]])
    node.kill()
