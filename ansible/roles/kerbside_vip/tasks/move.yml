---
- name: Choose the moment of the move
  kerbside_vip:
    state: timed
  register: __kerbside_moment

- name: Have each node send its viewers back at that moment
  kerbside_vip:
    state: announced
    at: "{{ __kerbside_moment.at }}"
  loop: "{{ __kerbside.plan.parts.nodes }}"
  delegate_to: "{{ item }}"
  vars:
    ansible_host: "{{ hostvars[item].ansible_host | default(item) }}"
  register: __kerbside_announced

- name: Hold new connections off, and let the VIP go
  kerbside_vip:
    state: moved
    at: "{{ __kerbside_moment.at }}"
    nodes: "{{ __kerbside_announced.results }}"
