---
- name: Run kerbside-groups.yml
  ansible.builtin.import_playbook: ../../../ansible/kerbside-groups.yml
  vars:
    __kerbside_after_kolla: groups
    __kerbside_is_part: true
