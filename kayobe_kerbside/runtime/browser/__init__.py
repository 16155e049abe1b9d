"""A desktop in the browser. It is a session like any other, with spice-html5 as its viewer.

``routes`` serves the ``page`` and that client, and ``bridge`` takes each channel's WebSocket to the
node's own SPICE port. It runs in the API's container, so that no native desktop waits for it.
"""
