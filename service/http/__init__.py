"""The HTTP interface: thin routes over the running service."""
