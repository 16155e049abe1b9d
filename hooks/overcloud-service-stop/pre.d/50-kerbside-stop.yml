---
- name: Run kerbside-stop.yml
  ansible.builtin.import_playbook: ../../../ansible/kerbside-stop.yml
  vars:
    __kerbside_if_confirmed: true
    __kerbside_is_part: true
