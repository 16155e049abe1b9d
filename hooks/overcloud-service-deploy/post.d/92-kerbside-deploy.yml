---
- name: Run kerbside-deploy.yml
  ansible.builtin.import_playbook: ../../../ansible/kerbside-deploy.yml
