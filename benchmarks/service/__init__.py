"""Timings of the running service, each beside a peer or a stated target."""
