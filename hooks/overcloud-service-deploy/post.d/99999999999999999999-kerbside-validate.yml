---
# Kayobe numbers an unnumbered hook 2^63 - 1. This sorts after those too, so that a failed check
# keeps none of the site's hooks from running.
- name: Run kerbside-validate.yml
  ansible.builtin.import_playbook: ../../../ansible/kerbside-validate.yml
  vars:
    __kerbside_after_kolla: validate
