---
# Deploys Kerbside's nodes. In external mode it writes their files to $KOLLA_CONFIG_PATH/kerbside.
- name: Deploy Kerbside
  hosts: overcloud
  gather_facts: false
  any_errors_fatal: true
  tags: kerbside
  vars:
    __kerbside_purpose: change
  roles:
    - kerbside_plan
    - kerbside_survey
    - kerbside_deploy
