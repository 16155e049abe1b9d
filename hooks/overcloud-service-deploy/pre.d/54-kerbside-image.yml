---
- name: Run kerbside-pull.yml
  ansible.builtin.import_playbook: ../../../ansible/kerbside-pull.yml
