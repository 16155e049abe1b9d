---
# Issues or renews the certificate in the site's kolla/certificates, or checks the site's own.
- name: Look at each host
  ansible.builtin.import_playbook: kerbside-survey.yml

- name: Keep Kerbside's certificate
  hosts: overcloud
  gather_facts: false
  any_errors_fatal: true
  tags: kerbside
  roles:
    - kerbside_plan
  tasks:
    - name: Issue, renew or check the certificate
      kerbside:
        job: nodes.credentials.keep_certificate
        renew: "{{ __kerbside_renew_certificate | default(false) }}"
      run_once: true

- name: End with a verdict
  ansible.builtin.import_playbook: kerbside-verdict.yml
  vars:
    __kerbside_done: certificate
