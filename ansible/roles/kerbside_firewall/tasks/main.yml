---
- name: Show the firewall's table
  kerbside_firewall_table:
    retired: "{{ __kerbside_retired | default(false) }}"
  run_once: true
  register: __kerbside_table

- name: Leave out the hosts that are down, or that the precheck found in line
  ansible.builtin.meta: end_host
  when: inventory_hostname not in __kerbside_table.due

- name: Bring the firewalld rules into line
  kerbside_firewall:
    spare: "{{ __kerbside_table.spare }}"
  become: true
