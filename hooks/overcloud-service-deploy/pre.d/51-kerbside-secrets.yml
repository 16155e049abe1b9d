---
- name: Run kerbside-secrets.yml
  ansible.builtin.import_playbook: ../../../ansible/kerbside-secrets.yml
  vars:
    __kerbside_is_part: true
