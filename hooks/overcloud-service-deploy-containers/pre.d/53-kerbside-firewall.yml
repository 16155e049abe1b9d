---
- name: Run kerbside-gate-firewall.yml
  ansible.builtin.import_playbook: ../../../ansible/kerbside-gate-firewall.yml
  vars:
    __kerbside_hook: containers
