import gc
import weakref

from flwr.app import Context, Message, RecordDict
from support import QUICK, scenario

from cellfed_client import client_app
from cellfed_client.job import Job
from cellfed_client.wire import GREET, Packet, Request
from cellfed_server.flower_internals.identity import allow_messages


def test_a_node_lets_its_last_run_go_when_a_restarted_station_gives_it_a_new_id(monkeypatch):
    allow_messages()
    monkeypatch.setattr(client_app, "hosts", {})
    greeting = Packet(Request(job=Job.of(scenario(QUICK))[0].model_dump_json()).model_dump_json(), [])
    seen = weakref.WeakSet()
    for node_id in (11, 12, 13):
        context = Context(0, node_id, {"name": "pi-1", "cores": 1}, RecordDict(), {})
        client_app.app(Message(greeting.to_content(), node_id, GREET), context)
        seen.update(host for _, host in client_app.hosts.values())
    gc.collect()
    assert len(seen) == 1
