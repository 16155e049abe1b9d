"""Kerbside's nodes: their secrets, config and database, the roll, draining, and their checks."""
