"""Desktop pools: hypervisors reserved for projects.

``read`` fills the ``model``. ``wanted``, ``changes``, ``refusals`` and ``consequences`` decide, and
make no call. ``write`` acts, and ``reconcile`` is the whole of a run.
"""
