---
# Takes the place of Kolla's site.yml. Kolla's own roles write the config, under Kolla's own tags,
# and then the stand-ins are restarted where it changed.
- name: Gather facts
  hosts: "{{ 'all' if kolla_action | default('') in ['deploy', 'reconfigure', 'upgrade'] else '!all' }}"
  gather_facts: false
  tags: always
  tasks:
    - name: Gather the facts that are not cached
      ansible.builtin.setup:
        gather_subset: [network, hardware]
      when: not ansible_facts

    - name: Mark the hosts to deploy
      ansible.builtin.group_by:
        key: deploying
      changed_when: false

- name: Deploy the load balancer
  hosts: loadbalancer:&deploying
  gather_facts: false
  tags: [loadbalancer, haproxy]
  tasks:
    - name: Wait for the lab's OpenStack, which starts beside the first deploy
      ansible.builtin.wait_for:
        path: /var/lib/lab-has-settled
        timeout: 900

    - name: Write HAProxy's and ProxySQL's config
      ansible.builtin.import_role:
        name: loadbalancer
        tasks_from: config

    - name: Write each API's share of it
      ansible.builtin.include_role:
        name: "{{ lab_api }}"
        tasks_from: loadbalancer
        apply:
          tags: [loadbalancer, haproxy]
      loop: [mariadb, keystone, glance, horizon, neutron, nova, placement]
      loop_control:
        loop_var: lab_api

    - name: Restart HAProxy and ProxySQL
      ansible.builtin.command: python3 /opt/standin/containers.py up haproxy proxysql
      become: true
      register: lab_started
      changed_when: lab_started.stdout is truthy

    - name: Follow TLS in the catalog
      ansible.builtin.command:
        argv:
          - mariadb
          - keystone
          - --execute=UPDATE endpoint SET url = REGEXP_REPLACE(url, '^https?',
            IF(interface = 'public', '{{ public_protocol }}', '{{ internal_protocol }}'))
            WHERE interface != 'admin'
      become: true
      changed_when: false

- name: Deploy the control plane, which the lab runs on one controller
  hosts: controller0:&deploying
  gather_facts: false
  tasks:
    - name: Write Keystone's config
      ansible.builtin.import_role:
        name: keystone
        tasks_from: config
      tags: keystone

    - name: Write the config of Nova's API and scheduler
      ansible.builtin.import_role:
        name: nova
        tasks_from: config
      tags: [nova, nova-api]

    - name: Restart Keystone and Nova
      ansible.builtin.command: python3 /opt/standin/containers.py up keystone nova_api nova_scheduler
      become: true
      register: lab_started
      changed_when: lab_started.stdout is truthy
      tags: [keystone, nova, nova-api]

- name: Deploy the hypervisors
  hosts: compute:&deploying
  gather_facts: false
  tags: [nova, nova-cell]
  tasks:
    - name: Write the config of nova-compute and libvirt
      ansible.builtin.import_role:
        name: nova-cell
        tasks_from: config

    - name: Restart libvirt and nova-compute
      ansible.builtin.command: python3 /opt/standin/containers.py up nova_libvirt nova_compute
      become: true
      register: lab_started
      changed_when: lab_started.stdout is truthy

- name: Deploy Horizon
  hosts: horizon:&deploying
  gather_facts: false
  tags: horizon
  tasks:
    - name: Write Horizon's config
      ansible.builtin.import_role:
        name: horizon
        tasks_from: config

    - name: Restart Horizon
      ansible.builtin.command: python3 /opt/standin/containers.py up horizon
      become: true
      register: lab_started
      changed_when: lab_started.stdout is truthy
