---
# Prints the site's table and puts it in force wherever firewalld runs. --check only prints it.
- name: Look at each host
  ansible.builtin.import_playbook: kerbside-survey.yml

- name: Keep Kerbside's firewalld rules
  hosts: overcloud
  gather_facts: false
  any_errors_fatal: true
  tags: kerbside
  roles:
    - kerbside_plan
    - kerbside_firewall
