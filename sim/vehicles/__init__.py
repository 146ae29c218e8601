"""A queue model of cars on a road network."""
