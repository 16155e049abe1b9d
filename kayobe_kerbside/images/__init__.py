"""Whether Kerbside's image and libvirt's can be used, and a libvirt image that has SPICE."""
