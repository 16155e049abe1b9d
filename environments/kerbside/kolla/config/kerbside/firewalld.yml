---
# The firewall's table. A site's kolla/config/kerbside/firewalld.yml is merged over it: a new name
# adds a row, a known name changes that row's keys, and "name: null" drops the row. To leave
# the consoles open to all, write "consoles: open".
#
# to     the hosts that get the rules: a set named below, or an inventory group
# ports  api, secure, insecure, metrics, consoles, or any port or range
# from   sets, inventory groups or hosts, addresses and networks
# close  true refuses everyone else. A row from balancers closes only if the mixin knows them all.
#
# The sets: front-door (the load balancers' VIPs), nodes (Kerbside's), hypervisors (those with
# SPICE), balancers, monitors (Prometheus, where it runs), console-proxies (Nova's, where the
# site keeps them), dashboards (Horizon, where it has the button), clients (kerbside_client_cidrs) and
# external (kerbside_external_addresses).
front-door:
  to: front-door
  ports: [api, secure, insecure]
  from: [clients, monitors, dashboards]
  close: true

nodes:
  to: nodes
  ports: [api, secure, insecure, metrics]
  from: [balancers, nodes, monitors]
  close: true

consoles:
  to: hypervisors
  ports: [consoles]
  from: [nodes, external, console-proxies]
  close: true
