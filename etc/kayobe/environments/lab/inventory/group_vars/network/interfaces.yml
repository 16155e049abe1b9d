---
public_interface: eth1
