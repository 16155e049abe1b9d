"""Whether an image can be used: Kerbside's for its database, and libvirt's for SPICE."""
