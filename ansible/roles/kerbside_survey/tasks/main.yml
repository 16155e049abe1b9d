---
- name: Look at each host
  kerbside_survey:
    purpose: "{{ __kerbside_purpose | default('') }}"
  become: true
  register: __kerbside_seen
