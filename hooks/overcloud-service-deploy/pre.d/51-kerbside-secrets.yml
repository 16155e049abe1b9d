---
- name: Run kerbside-secrets.yml
  ansible.builtin.import_playbook: ../../../ansible/kerbside-secrets.yml
