---
# The half of kerbside-image.yml that a deploy runs. With a registry it only pulls.
- name: Bring Kerbside's image to its nodes
  hosts: overcloud
  gather_facts: false
  any_errors_fatal: true
  tags: kerbside
  roles:
    - kerbside_plan
    - kerbside_survey
  tasks:
    - name: Pull or build the image where it is missing
      ansible.builtin.include_role:
        name: kerbside_image
      when:
        - __kerbside.plan.settings.mode == 'managed'
        - inventory_hostname in __kerbside.plan.parts.nodes
        - __kerbside_seen.seen.survey.has_image | default(true) is false
