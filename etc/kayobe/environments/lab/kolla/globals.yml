---
# Native consoles only: the lab has no SPICE proxy for browsers.
nova_spice_html5: false

# Nova's API takes a console's token in its path. The first two lines are Kolla's default.
haproxy_frontend_http_extra:
  - option httplog
  - option forwardfor
  - http-request set-log-level silent if { path_sub /os-console-auth-tokens/ }

# The lab's hosts allow fewer open files than Kolla's default needs.
haproxy_max_connections: 4000
haproxy_defaults_max_connections: 2000
