"""Judging sensors and models."""
