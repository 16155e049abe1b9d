---
- name: Run kerbside-pull.yml
  ansible.builtin.import_playbook: ../../../ansible/kerbside-pull.yml
  vars:
    __kerbside_is_part: true
