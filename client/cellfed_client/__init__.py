"""The edge device: its data, its training, its ClientApp and the long-lived node that runs it."""
