"""Makes sure that a console opens only the instance that it was issued for, and keeps it open.

Nova tells Kerbside an address and a port, which another guest may since have taken. QEMU says which
instance it is on the main channel alone. So that channel goes through a ``relay``, which passes
nothing on until it has heard the right UUID. The other channels go straight to the hypervisor, and
``routing`` admits them only to the address that their session's main channel has proved.
"""
