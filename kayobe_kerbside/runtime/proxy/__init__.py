"""The proxy's container, which carries each console, and only to its own instance.

A connection passes the ``dispatcher`` and its ``login_queue``, and then one of Kerbside's
``proxies``, which asks the ``guard`` where to dial.

Nova tells Kerbside an address and a port, which another guest may since have taken. QEMU says which
instance it is on the main channel alone. So that channel goes through a ``relay``, which passes
nothing on until it has heard the right UUID. The guard admits the other channels only to the
address that their session's main channel has proved. A ``display`` and the ``inputs`` pass through
us too, and the rest go straight to the hypervisor.

On the main channel, the ``agent_filter`` holds a ``session`` to its profile, and the ``meter``
times it. ``selftest`` and ``profile_trial`` prove all that against a ``pretend_qemu``.
"""
