---
internal_ips:
  controller0: 198.51.100.10
  controller1: 198.51.100.11
  compute0: 198.51.100.20
  compute1: 198.51.100.21
public_ips:
  controller0: 203.0.113.10
