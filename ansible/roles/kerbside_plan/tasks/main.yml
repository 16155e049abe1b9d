---
- name: Work out the plan
  kerbside_plan:
    despite_errors: "{{ __kerbside_look | default('') == 'precheck' }}"
  run_once: true
  register: __kerbside

- name: Leave out the hosts that the command didn't mean
  ansible.builtin.meta: end_host
  when: inventory_hostname not in __kerbside.scope

- name: Look at each host
  kerbside_survey:
    purpose: "{{ __kerbside_look | default('') }}"
  become: true
  register: __kerbside_seen
  when: __kerbside_look | default('') != 'none'
