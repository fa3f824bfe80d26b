"""The base station as a service: a SuperLink behind a TLS gate, enrolled nodes, and one run at a time."""
