---
# For the other playbooks, whose failure ends the run before this. In a hook it runs nowhere.
- name: Say that all went well
  hosts: "{{ '!all' if __kerbside_is_part | default(false) else 'overcloud' }}"
  gather_facts: false
  tags: kerbside
  tasks:
    - name: Give the verdict
      kerbside:
        job: run.verdict.succeed
        what: "{{ __kerbside_done }}"
      run_once: true
