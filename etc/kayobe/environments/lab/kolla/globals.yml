---
# The lab's hosts allow fewer open files than Kolla's default needs.
haproxy_max_connections: 4000
haproxy_defaults_max_connections: 2000
