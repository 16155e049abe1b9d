---
# The ports are closed before Nova can open a console on them.
- name: Run kerbside-firewall.yml
  ansible.builtin.import_playbook: ../../../ansible/kerbside-firewall.yml
  tags: [nova, nova-cell, nova-cell-deploy, nova-cell-upgrade]
