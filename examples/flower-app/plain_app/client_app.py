"""An ordinary ClientApp. It knows nothing of the channel."""

from flwr.app import ArrayRecord, Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp

from plain_app import task

app = ClientApp()


@app.train()
def train(message: Message, context: Context) -> Message:
    (weights,) = message.content.array_records["arrays"].to_numpy_ndarrays()
    inputs, labels = task.samples(1 + int(context.node_config["partition-id"]), 200)
    arrays = ArrayRecord([task.train(weights, inputs, labels)])
    content = RecordDict({"arrays": arrays, "metrics": MetricRecord({"num-examples": len(labels)})})
    return Message(content, reply_to=message)
