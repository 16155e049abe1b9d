---
- name: See which host holds the VIP
  kerbside:
    job: loadbalancer.vip.find_standbys
  register: __kerbside_vip

- name: Ask the other load balancers whether they can take it
  ansible.builtin.include_tasks: elsewhere.yml
  loop: "{{ __kerbside_vip.standbys | default([]) }}"
  vars:
    __kerbside_job: loadbalancer.vip.require_fit
