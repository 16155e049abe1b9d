---
# Raise CONTAINER_LAYOUT in kayobe_kerbside/nodes/config.py after a change to how they are made.
__kerbside_parts: [api, proxy]
__kerbside_engine: "{{ __kerbside.plan.hosts[inventory_hostname].engine }}"
# Under SELinux a container reads only what z has labelled. Elsewhere z does nothing.
__kerbside_volumes:
  - /var/lib/kerbside/config:/etc/kerbside:ro,z
  - /var/lib/kerbside/run:/run/kerbside:z
  - kolla_logs:/var/log/kolla
# The daemon has two files for each connection of the node. Docker 29 would allow 1,024.
__kerbside_open_files: "16384:16384"
__kerbside_labels:
  org.openstack.kayobe-kerbside: "{{ item }}"
# The patched Kolla role's containers have the same names, and are never ours to stop.
__kerbside_existing: >-
  {{ __kerbside_facts.survey.containers | default({})
     | dict2items | selectattr('value.ours') | map(attribute='key') | list }}
