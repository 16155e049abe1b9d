---
- name: Work out the plan
  kerbside:
    job: run.scope.work_out
    despite_errors: "{{ __kerbside_despite_errors | default(false) }}"
    if_confirmed: "{{ __kerbside_if_confirmed | default(false) }}"
    hook: "{{ __kerbside_hook | default('') }}"
    purpose: "{{ __kerbside_purpose | default('') }}"
  run_once: true
  register: __kerbside

- name: Leave out the hosts that the command didn't mean
  ansible.builtin.meta: end_host
  when: inventory_hostname not in __kerbside.hosts
