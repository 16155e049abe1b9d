---
# Keystone, Nova, Placement, Glance, Neutron and Horizon are all that this cloud runs.
kolla_enable_heat: false
kolla_enable_fluentd: false
kolla_enable_memcached: false
kolla_enable_openvswitch: false

# Kolla uses the hosts' own Python.
kolla_ansible_target_venv:
