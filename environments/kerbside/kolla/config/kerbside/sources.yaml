---
# This cloud. An entry in a site's kolla/config/kerbside/sources.yaml is merged over this one if it
# has the same "source" or none, and otherwise comes after it.
- source: kolla
  type: openstack
  url: {{ plan.cloud.keystone_internal | to_json }}
  interface: internal
  region_name: {{ plan.cloud.region | to_json }}
  verify: {{ (cloud_ca_path or true) | to_json }}
  username: {{ plan.settings.keystone_user | to_json }}
  password: {{ secrets.kerbside_keystone_password | to_json(ensure_ascii=false) }}
  project_name: {{ project }}
  user_domain_id: default
  project_domain_id: default
  ca_cert: {{ libvirt_ca | to_json }}
