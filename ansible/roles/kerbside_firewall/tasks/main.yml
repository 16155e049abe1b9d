---
- name: Show the firewall's table
  kerbside_firewall_table:
    retired: "{{ __kerbside_retired | default(false) }}"
  run_once: true
  register: __kerbside_table

- name: Bring the firewalld rules into line
  kerbside_firewall:
    spare: "{{ __kerbside_table.spare }}"
  become: true
  when: __kerbside_seen.seen.survey is defined
