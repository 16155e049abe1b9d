---
- name: Run kerbside-groups.yml
  ansible.builtin.import_playbook: ../../../ansible/kerbside-groups.yml
