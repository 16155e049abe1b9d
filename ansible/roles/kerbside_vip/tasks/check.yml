---
- name: See which host holds the VIP
  kerbside_vip:
    state: held
  register: __kerbside_vip

- name: Ask the other load balancers whether they can take it
  ansible.builtin.include_tasks: elsewhere.yml
  loop: "{{ __kerbside_vip.others | default([]) }}"
  vars:
    kerbside_vip_step: {state: standby}
