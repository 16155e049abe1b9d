---
- name: See which host holds the VIP
  kerbside_vip:
    state: held
  register: __kerbside_vip

- name: Ask the other load balancers whether they can take it
  kerbside_vip:
    state: standby
  loop: "{{ __kerbside_vip.others | default([]) }}"
  delegate_to: "{{ item }}"
  vars:
    # Kayobe's ansible_host depends on inventory_hostname, which delegation doesn't change.
    ansible_host: "{{ hostvars[item].ansible_host | default(item) }}"
  register: __kerbside_standbys

- name: Refuse a move that wouldn't be safe
  kerbside_vip:
    state: planned
    standbys: "{{ __kerbside_standbys.results }}"
  when: __kerbside_vip.holds
