"""Makes sure that a console opens only the instance that it was issued for, and keeps it open.

Nova tells Kerbside an address and a port, which another guest may since have taken. QEMU says which
instance it is on the main channel alone. So that channel goes through a ``relay``, which passes
nothing on until it has heard the right UUID. ``routing`` admits the other channels only to the
address that their session's main channel has proved. A ``display`` passes through us too, and the
rest go straight to the hypervisor.
"""
