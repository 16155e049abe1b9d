---
- name: Run kerbside-deploy.yml
  ansible.builtin.import_playbook: ../../../ansible/kerbside-deploy.yml
  vars:
    __kerbside_after_kolla: deploy
    __kerbside_is_part: true
