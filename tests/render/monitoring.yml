---
- name: Write the config of the cloud
  ansible.builtin.import_playbook: kolla.yml

- name: Write the config of a monitoring host
  hosts: monitoring
  gather_facts: false
  tasks:
    - name: Write Prometheus's
      ansible.builtin.import_role:
        name: prometheus
        tasks_from: config

    - name: Write Grafana's
      ansible.builtin.import_role:
        name: grafana
        tasks_from: config
