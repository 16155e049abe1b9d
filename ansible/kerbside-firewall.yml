---
# Prints the site's table and puts it in force on each host. --check only prints it.
- name: Look at each host
  ansible.builtin.import_playbook: kerbside-survey.yml

- name: Keep Kerbside's firewall rules
  hosts: overcloud
  gather_facts: false
  any_errors_fatal: true
  tags: kerbside
  roles:
    - kerbside_plan
    - kerbside_firewall

- name: End with a verdict
  ansible.builtin.import_playbook: kerbside-verdict.yml
  vars:
    __kerbside_done: firewall rules
