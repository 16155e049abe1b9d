---
# Stops Kerbside's containers, which ends every open console. A deploy starts them again.
- name: Stop Kerbside
  hosts: overcloud
  gather_facts: false
  any_errors_fatal: true
  tags: kerbside
  roles:
    - kerbside_plan
    - kerbside_survey
  tasks:
    - name: Stop the containers
      ansible.builtin.import_role:
        name: kerbside_containers
        tasks_from: stop
      become: true
      vars:
        __kerbside_state: "{{ __kerbside_stop_state | default('stopped') }}"
      when: __kerbside_seen.seen.survey is defined and __kerbside_existing is truthy
