---
- name: Run kerbside-certificates.yml
  ansible.builtin.import_playbook: ../../../ansible/kerbside-certificates.yml
  vars:
    __kerbside_is_part: true
