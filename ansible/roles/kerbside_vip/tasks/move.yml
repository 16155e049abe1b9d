---
- name: Choose the moment of the move
  kerbside:
    job: loadbalancer.vip.choose_moment
  register: __kerbside_moment

- name: Have each node send its viewers back at that moment
  ansible.builtin.include_tasks: elsewhere.yml
  loop: "{{ __kerbside.plan.groups.nodes }}"
  vars:
    __kerbside_job: loadbalancer.vip.send_viewers_back

- name: Hold new connections off, and let the VIP go
  kerbside:
    job: loadbalancer.vip.let_go
