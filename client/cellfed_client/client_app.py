"""The Flower ClientApp. It runs unchanged in process, on `cellfed-node` and on a stock SuperNode.

Its node config may hold `name`, `data` (the node's own files) and `cores`.
"""

import platform
from importlib.metadata import version
from pathlib import Path

from flwr.app import Context, Message
from flwr.clientapp import ClientApp

from cellfed_client.host import Host
from cellfed_client.job import Job
from cellfed_client.machine import usable_cores
from cellfed_client.wire import Greeting, Packet, Report, Request
from channel_emulator.errors import InputError

app = ClientApp()

# The job's JSON and its host, so that a long-lived node builds its model and loads its data once a run.
# By the node's name, since its id changes whenever the station restarts.
hosts: dict[str, tuple[str, Host]] = {}


@app.query()
def greet(message: Message, context: Context) -> Message:
    """Get ready for the run, and say who this is or why it cannot take part."""
    problem = None
    try:
        # Not the last run's host: the node's files may have changed since.
        _host(Request.model_validate_json(Packet.of(message.content).header), context, is_new_run=True)
    except InputError as error:
        problem = str(error)
    except ValueError as error:
        problem = f"It cannot read the station's request. Install the station's version of cellfed. {error}"
    greeting = Greeting(
        name=_name(context),
        architecture=platform.machine(),
        cores=_cores(context),
        version=version("cellfed"),
        problem=problem and problem[:2000],
    )
    return Message(Packet(greeting.model_dump_json(), []).to_content(), reply_to=message)


@app.train()
def train(message: Message, context: Context) -> Message:
    packet = Packet.of(message.content)
    request = Request.model_validate_json(packet.header)
    if orders := request.orders.get(message.metadata.dst_node_id):
        reply = _host(request, context).answer(request, packet.parts, orders)
    else:  # only asked whether it is alive
        reply = Packet(Report().model_dump_json(), [])
    return Message(reply.to_content(), reply_to=message)


def _name(context: Context) -> str:
    return str(
        context.node_config.get("name", f"node-{context.node_config.get('partition-id', context.node_id)}")
    )


def _cores(context: Context) -> int:
    return int(context.node_config.get("cores", usable_cores()))


def _host(request: Request, context: Context, is_new_run: bool = False) -> Host:
    known_job, host = hosts.get(name := _name(context), ("", None))
    if host is not None and known_job == request.job and not is_new_run:
        return host
    if host is not None:
        hosts.pop(name)[1].close()
    job, own_files = Job.model_validate_json(request.job), None
    if job.scenario.learning.partition == "local":
        if "data" not in context.node_config:
            raise InputError(
                'learning.partition = "local", and this node has no files. Start it with --data.'
            )
        own_files = {name: Path(str(context.node_config["data"]))}
    hosts[name] = request.job, Host(job, _cores(context), own_files)
    return hosts[name][1]
