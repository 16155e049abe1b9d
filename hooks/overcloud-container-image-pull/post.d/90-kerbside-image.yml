---
- name: Run kerbside-pull.yml
  ansible.builtin.import_playbook: ../../../ansible/kerbside-pull.yml
  vars:
    __kerbside_asked_to_pull: true
    __kerbside_is_part: true

- name: Run kerbside-qemu.yml
  ansible.builtin.import_playbook: ../../../ansible/kerbside-qemu.yml
  vars:
    __kerbside_asked_to_pull: true
