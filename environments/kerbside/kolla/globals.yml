---
# Kolla has one switch for consoles. To keep noVNC it stays as it is, and nova-compute.conf turns
# SPICE on beside it.
{% if kerbside_keep_novnc | string | trim | lower not in ['true', 'yes', 'on', '1'] %}
nova_console: spice
{% endif %}
{% if kerbside_qemu_source | default('', true) | string | trim %}

# The precheck puts an image of this name on each hypervisor that has SPICE. Kolla gets the site's
# own when it pulls, and when it asks another host for libvirt's version, which is the same in both.
spice_hypervisors_of_mixin: {{ groups['kerbside-hypervisors'] | default([]) | list | to_json }}
{% raw %}
nova_libvirt_image_full: >-
  {{ 'localhost/kerbside/nova-libvirt'
     if inventory_hostname in (spice_hypervisors_of_mixin or [inventory_hostname])
     and kolla_action | default('') != 'pull' and ansible_delegated_vars is undefined
     else nova_libvirt_image }}:{{ nova_libvirt_tag }}
{% endraw %}
{% endif %}
