"""SPICE, TLS, the console file and scrubbing, for whichever machine needs them.

It runs on the hosts and in the containers, so it keeps to Python 3.9, the standard library and
relative imports.
"""
