---
# The half of kerbside-image.yml that a deploy runs. With a registry it only pulls.
- name: Look at each host
  ansible.builtin.import_playbook: kerbside-survey.yml

- name: Bring Kerbside's image to its nodes
  hosts: overcloud
  gather_facts: false
  any_errors_fatal: true
  tags: kerbside
  vars:
    # The tag of a site's own image may have moved, which Kayobe's command to pull follows.
    __kerbside_renew: >-
      {{ __kerbside_asked_to_pull | default(false)
         and __kerbside.plan.image.source == 'site'
         and not __kerbside.plan.image.name.startswith('localhost/') }}
    __kerbside_due: "{{ not __kerbside_facts.survey.has_image or __kerbside_renew | bool }}"
  # The look left a plan, so a run with nothing to bring ends here, at the cost of no task.
  pre_tasks:
    - name: Leave out the hosts that need no image
      ansible.builtin.meta: end_host
      when: >-
        __kerbside_facts.survey is undefined
        or __kerbside.plan.settings.mode != 'managed'
        or inventory_hostname not in __kerbside.plan.groups.nodes
        or not (__kerbside_due | bool or __kerbside_facts.survey.runs_another_image)
        or (__kerbside_hook | default('') == 'build' and __kerbside.plan.image.source != 'nodes')
  roles:
    - kerbside_plan
  tasks:
    - name: Pull or build the image
      ansible.builtin.include_role:
        name: kerbside_image
      when: __kerbside_due | bool

    - name: See that a new image can take over the database
      kerbside:
        job: images.kerbside.require_compatible
      become: true
      when: __kerbside_facts.survey.runs_another_image and not ansible_check_mode

- name: End with a verdict
  ansible.builtin.import_playbook: kerbside-verdict.yml
  vars:
    __kerbside_done: image on the nodes
