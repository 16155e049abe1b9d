---
# Ansible forks for each host even to skip a task, so an earlier look is noticed once for all.
- name: Look at each host, unless an earlier playbook of this run has
  ansible.builtin.include_role:
    name: kerbside_survey
  when: __kerbside_seen is undefined
  run_once: "{{ __kerbside_seen is defined }}"
