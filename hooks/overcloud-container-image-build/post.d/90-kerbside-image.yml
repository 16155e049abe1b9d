---
- name: Run kerbside-image.yml
  ansible.builtin.import_playbook: ../../../ansible/kerbside-image.yml
  vars:
    __kerbside_hook: build
    __kerbside_is_part: true
