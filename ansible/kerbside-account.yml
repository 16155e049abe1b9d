---
- name: Keep Kerbside's account in Keystone
  hosts: overcloud
  gather_facts: false
  any_errors_fatal: true
  tags: kerbside
  roles:
    - kerbside_plan
  tasks:
    - name: Make the account, its role and its password
      kerbside_openstack:
        job: keystone.jobs.keep_account
      run_once: true
      register: __kerbside_account

- name: End with a verdict
  ansible.builtin.import_playbook: kerbside-verdict.yml
  vars:
    __kerbside_done: account
