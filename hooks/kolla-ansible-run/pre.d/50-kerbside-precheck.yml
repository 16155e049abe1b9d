---
- name: Run kerbside-gate.yml
  ansible.builtin.import_playbook: ../../../ansible/kerbside-gate.yml
  vars:
    __kerbside_hook: kolla
