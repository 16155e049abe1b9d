---
- name: Take Kerbside off this host
  become: true
  when: inventory_hostname in groups.kerbside_retiring
  block:
    - name: Drain the node
      kerbside:
        job: nodes.roll.drain

    - name: Remove the containers
      ansible.builtin.import_role:
        name: kerbside_containers
        tasks_from: stop
      vars:
        __kerbside_state: absent

    - name: Remove the node's config
      ansible.builtin.import_role:
        name: kerbside_containers
        tasks_from: remove_config

- name: Close the hypervisors to the retired nodes
  ansible.builtin.import_role:
    name: kerbside_firewall
  vars:
    __kerbside_retired: true
