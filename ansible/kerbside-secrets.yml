---
# Makes each secret once, in the site's kolla/passwords.yml. No host has to be reachable.
- name: Look at each host
  ansible.builtin.import_playbook: kerbside-survey.yml

- name: Keep Kerbside's secrets
  hosts: overcloud
  gather_facts: false
  any_errors_fatal: true
  tags: kerbside
  roles:
    - kerbside_plan
  tasks:
    - name: Make the secrets that are missing
      kerbside:
        job: nodes.credentials.keep_secrets
      run_once: true

- name: End with a verdict
  ansible.builtin.import_playbook: kerbside-verdict.yml
  vars:
    __kerbside_done: secrets
