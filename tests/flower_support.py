"""An in-memory Grid, and a small Flower app that knows nothing of the channel."""

import numpy as np
from flwr.app import ArrayRecord, Message, MetricRecord, RecordDict
from flwr.serverapp import Grid

from cellfed_server.flower_internals.identity import allow_messages
from channel_emulator.flower.records import to_numpy, to_record

ANY_NUMBER = {"min_train_nodes": 1, "min_available_nodes": 1, "fraction_evaluate": 0.0}


class MemoryGrid(Grid):
    """`client(message)` gives each node's reply, or None for no reply."""

    set_run = run = create_message = push_messages = pull_messages = None

    def __init__(self, node_ids, client, order=list):
        allow_messages()
        self.node_ids, self.client, self.order = list(node_ids), client, order
        self.asked = []

    def get_node_ids(self):
        return self.node_ids

    def send_and_receive(self, messages, *, timeout=None):
        messages = list(messages)
        if messages:
            self.asked.append(sorted(message.metadata.dst_node_id for message in messages))
        return self.order([reply for reply in map(self.client, messages) if reply is not None])


def reply_with(message, arrays, examples=10, array_key="arrays", examples_key="num-examples", **metrics):
    record = arrays if isinstance(arrays, ArrayRecord) else to_record(arrays)
    content = RecordDict({array_key: record, "metrics": MetricRecord({examples_key: examples, **metrics})})
    return Message(content, reply_to=message)


def model_in(message):
    return to_numpy(next(iter(message.content.array_records.values())))


def step_of(node_id, shape):
    """Each node's own fixed change of the weights."""
    return 0.1 * np.random.default_rng(node_id).standard_normal(shape)


def stepping_client(message):
    node = message.metadata.dst_node_id
    model = {
        key: np.asarray(array + step_of(node, array.shape), array.dtype)
        for key, array in model_in(message).items()
    }
    return reply_with(message, model, examples=10 + node % 7, train_loss=1.0 + node % 3, norm_bit=node % 2)
