---
# Kolla has one switch for consoles. To keep noVNC it stays as it is, and nova-compute.conf turns
# SPICE on beside it.
{% if kerbside_keep_novnc | string | trim | lower not in ['true', 'yes', 'on', '1'] %}
nova_console: spice
{% endif %}
