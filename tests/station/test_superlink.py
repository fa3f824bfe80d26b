"""The station's SuperLink keeps Flower's checks, serves only its owner, and holds our nodes' pulls."""

import getpass
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import httpx
import pytest

from cellfed_client.enrolment import new_key
from cellfed_client.flower_internals import WAIT_HEADER, FleetConnection
from cellfed_server.flower_internals import owner_only
from cellfed_server.flower_internals.shortcut import PATHS
from cellfed_server.local.superlink import OF_THE_STATION, SuperLink


@pytest.fixture(scope="module")
def superlink(tmp_path_factory):
    with closing(SuperLink(tmp_path_factory.mktemp("flower"), program=OF_THE_STATION)) as superlink:
        superlink.wait_until_up()
        yield superlink


def test_each_call_needs_a_node_s_signature_or_the_server_app_s_token(superlink):
    with httpx.Client(base_url=f"http://{superlink.address}") as client:
        assert {client.post(path).status_code for path in PATHS} == {401}
        assert client.post("/v1/fleet/pull-messages", content=b"\xff").status_code == 400
        assert client.post("/v1/fleet/pull-messages", headers={WAIT_HEADER: "soon"}).status_code == 400


CONTROL_CALL = "/v1/control/list-nodes"


def status_as(user, superlink, path):
    """The status line of an empty call from a process of `user`."""
    script = """exec 3<>"/dev/tcp/${1/:/\\/}"; printf %s "$2" >&3; head -c 12 <&3"""
    request = f"POST {path} HTTP/1.1\r\nHost: x\r\nContent-Type: application/protobuf\r\n\r\n"
    command = ["bash", "-c", script, "-", superlink.address, request]
    return subprocess.run(command, user=user, cwd="/", capture_output=True, text=True, timeout=60).stdout


@pytest.mark.skipif(getpass.getuser() != "root", reason="only root can be another user")
def test_another_account_can_neither_control_the_station_nor_join_it(superlink):
    assert status_as("root", superlink, CONTROL_CALL) == "HTTP/1.1 200"
    for path in (CONTROL_CALL, "/v1/fleet/register-node", "/v1/runtime/acquire-task"):
        assert status_as("nobody", superlink, path) == "HTTP/1.1 403"
    assert status_as("nobody", superlink, "/v1/fleet/activate-node") == "HTTP/1.1 401"  # as the gate calls


@pytest.mark.parametrize("is_ours", [owner_only._is_our_socket, owner_only._is_held_by_our_process])
def test_a_socket_is_ours_only_while_we_hold_it(is_ours):
    with socket.create_server(("127.0.0.1", 0)) as server:
        with socket.create_connection(server.getsockname()) as caller:
            ends = caller.getsockname(), caller.getpeername()
            assert is_ours(*ends)
        assert not is_ours(*ends)


def test_a_web_page_or_a_claimed_address_is_refused(superlink):
    host, port = superlink.address.split(":")
    with (
        socket.create_connection((host, port)) as ours,
        httpx.Client(base_url=f"http://{superlink.address}") as client,
    ):
        claim = {"X-Forwarded-For": f"{host}:{ours.getsockname()[1]}"}
        statuses = [
            client.post(CONTROL_CALL, headers=headers | {"Content-Type": "application/protobuf"}).status_code
            for headers in ({}, {"Origin": "http://page.invalid"}, claim)
        ]
    assert statuses == [200, 403, 403]


def test_an_idle_node_s_pull_is_held_while_its_heartbeats_go_on(superlink):
    connection = FleetConnection(superlink.address, new_key(), tls=None)
    connection.register()
    connection.activate()
    with ThreadPoolExecutor() as pool:
        pull = pool.submit(connection.receive)
        connection.heartbeat()
        assert not wait([pull], timeout=0.3).done
        assert pull.result() is None
