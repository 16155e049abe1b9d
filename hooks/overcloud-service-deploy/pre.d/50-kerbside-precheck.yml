---
# These are the tags under which Kolla ships a file of ours.
- name: Run kerbside-precheck.yml
  ansible.builtin.import_playbook: ../../../ansible/kerbside-precheck.yml
  tags:
    [nova, nova-cell, nova-cell-deploy, nova-cell-upgrade, nova-api, nova-api-deploy, nova-api-upgrade,
     keystone, loadbalancer, haproxy, keepalived, prometheus, grafana, fluentd, common]
