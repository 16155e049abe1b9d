---
admin_oc_net_name: internal
provision_oc_net_name: internal
internal_net_name: internal
storage_net_name: internal
storage_mgmt_net_name: internal
public_net_name: public
external_net_names: [public]

internal_cidr: 198.51.100.0/24
internal_vip_address: 198.51.100.2
internal_zone: trusted

public_cidr: 203.0.113.0/24
public_vip_address: 203.0.113.2
public_fqdn: cloud.example.test
public_zone: public
