---
# Laid over the example site's environment, for the cloud that Kolla itself builds.
os_distribution: ubuntu
kolla_base_distro: debian
kolla_docker_namespace: localhost/kolla

# Two cores carry one control plane. The other controller runs Kerbside and Kolla's toolbox.
kolla_overcloud_inventory_top_level_group_map:
  control: {groups: [network]}
  network: {groups: [network]}
  monitoring: {groups: [controllers]}
  compute: {groups: [compute]}

# Neutron's agents need Open vSwitch in the kernel, so their groups are left empty.
kolla_overcloud_inventory_custom_services: >-
  {{ lookup('template', playbook_dir ~ '/roles/kolla-ansible/templates/overcloud-services.j2')
     | regex_replace('(\[neutron-\w+-agent):children\]\nneutron', '\1]') }}

kolla_enable_mariabackup: true
kolla_enable_memcached: true
# Kayobe's default, which the example site turns off.
kolla_ansible_target_venv: "{{ virtualenv_path }}/kolla-ansible"
