---
# Issues a new certificate now, and restarts the nodes on it, one at a time.
- name: Issue the certificate
  ansible.builtin.import_playbook: kerbside-certificates.yml
  vars:
    __kerbside_renew_certificate: true
    __kerbside_is_part: true

- name: Give it to the nodes
  ansible.builtin.import_playbook: kerbside-deploy.yml
