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
