"""Flows on a changed road network, under conservation of vehicles."""
