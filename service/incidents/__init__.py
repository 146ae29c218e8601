"""Incidents: taking them in, and the risk of the next one."""
