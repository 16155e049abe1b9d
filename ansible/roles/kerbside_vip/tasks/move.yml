---
- name: Choose the moment of the move
  kerbside_vip:
    state: timed
  register: __kerbside_moment

- name: Have each node send its viewers back at that moment
  ansible.builtin.include_tasks: elsewhere.yml
  loop: "{{ __kerbside.plan.parts.nodes }}"
  vars:
    kerbside_vip_step: {state: announced, at: "{{ __kerbside_moment.at }}"}

- name: Hold new connections off, and let the VIP go
  kerbside_vip:
    state: moved
    at: "{{ __kerbside_moment.at }}"
