---
- name: Keep Kerbside's groups in Keystone
  hosts: overcloud
  gather_facts: false
  any_errors_fatal: true
  tags: kerbside
  roles:
    - kerbside_plan
  tasks:
    - name: Make the groups and their members
      kerbside_openstack:
        job: keystone.jobs.keep_groups
      run_once: true
      register: __kerbside_groups

- name: End with a verdict
  ansible.builtin.import_playbook: kerbside-verdict.yml
  vars:
    __kerbside_done: groups
