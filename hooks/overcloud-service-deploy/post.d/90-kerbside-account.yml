---
- name: Run kerbside-account.yml
  ansible.builtin.import_playbook: ../../../ansible/kerbside-account.yml
  vars:
    __kerbside_after_kolla: account
    __kerbside_is_part: true
