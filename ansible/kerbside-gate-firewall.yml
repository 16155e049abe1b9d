---
# Private to the hooks: the ports are closed before Nova can open a console on them, whatever the
# tags. The plan's step decides from the command whether that is due.
- name: Look at each host
  ansible.builtin.import_playbook: kerbside-survey.yml
  tags: always

- name: Keep Kerbside's firewall rules
  hosts: overcloud
  gather_facts: false
  any_errors_fatal: true
  tags: always
  roles:
    - kerbside_plan
    - kerbside_firewall
