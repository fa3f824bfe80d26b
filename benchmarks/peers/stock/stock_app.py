from benchmarks.peers.flower_app import client, server

__all__ = ["client", "server"]
