---
# Takes the place of Kolla's site.yml. Kolla's own roles write each host's config, on one host of
# each kind, and nothing is started.
- name: Give each host the facts that it would have
  hosts: "{{ render_addresses | list or '!all' }}"
  gather_facts: false
  vars:
    render_address: "{{ render_addresses[inventory_hostname] }}"
  tasks:
    - name: Set the facts
      ansible.builtin.set_fact:
        cacheable: true
        architecture: x86_64
        distribution: Ubuntu
        os_family: Debian
        hostname: "{{ inventory_hostname }}"
        nodename: "{{ inventory_hostname }}"
        processor_vcpus: 2
        eth0:
          ipv4:
            address: "{{ render_address }}"
          ipv6:
            - address: "{{ render_address }}"
              prefix: "64"
              scope: global

    - name: Mark the hosts to render
      ansible.builtin.group_by:
        key: rendering

- name: Write the config of a load balancer
  hosts: loadbalancer[0]:&rendering
  gather_facts: false
  tasks:
    - name: Write HAProxy's and ProxySQL's own
      ansible.builtin.import_role:
        name: loadbalancer
        tasks_from: config

    - name: Write each service's share
      ansible.builtin.include_role:
        name: "{{ render_service }}"
        tasks_from: loadbalancer
      loop: [keystone, mariadb, nova]
      loop_control:
        loop_var: render_service

- name: Write the config of a controller
  hosts: control[0]:&rendering
  gather_facts: false
  tasks:
    - name: Write Keystone's
      ansible.builtin.import_role:
        name: keystone
        tasks_from: config

    - name: Write that of Nova's API
      ansible.builtin.import_role:
        name: nova
        tasks_from: config

    - name: Write Horizon's
      ansible.builtin.import_role:
        name: horizon
        tasks_from: config

- name: Write the config of Nova's cells
  hosts: compute:nova-compute-ironic[0]:&rendering
  gather_facts: false
  tasks:
    - name: Write that of nova-compute and the console proxies
      ansible.builtin.import_role:
        name: nova-cell
        tasks_from: config
