"""The short way into the SuperLink keeps Flower's checks, and holds a pull only for a node that asks."""

from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import httpx
import pytest

from cellfed_client.enrolment import new_key
from cellfed_client.flower_internals import WAIT_HEADER, FleetConnection
from cellfed_server.flower_internals.shortcut import PATHS
from cellfed_server.local.superlink import WITH_WAITING_PULLS, SuperLink


@pytest.fixture(scope="module")
def superlink(tmp_path_factory):
    with closing(SuperLink(tmp_path_factory.mktemp("flower"), program=WITH_WAITING_PULLS)) as superlink:
        superlink.wait_until_up()
        yield superlink


def test_each_call_needs_a_node_s_signature_or_the_server_app_s_token(superlink):
    with httpx.Client(base_url=f"http://{superlink.address}") as client:
        assert {client.post(path).status_code for path in PATHS} == {401}
        assert client.post("/v1/fleet/pull-messages", content=b"\xff").status_code == 400
        assert client.post("/v1/fleet/pull-messages", headers={WAIT_HEADER: "soon"}).status_code == 400


def test_an_idle_node_s_pull_is_held_while_its_heartbeats_go_on(superlink):
    connection = FleetConnection(superlink.address, new_key(), tls=None)
    connection.register()
    connection.activate()
    with ThreadPoolExecutor() as pool:
        pull = pool.submit(connection.receive)
        connection.heartbeat()
        assert not wait([pull], timeout=0.3).done
        assert pull.result() is None
