---
# The images are already on each host, under names that no registry has.
docker_registry: ""
openstack_tag: lab

# Kayobe tells Kolla this only for the hosts in its group network.
kolla_external_vip_interface: eth1

# The hosts share the machine's kernel and clock, and have no KVM.
set_sysctl: false
modules: []
neutron_plugin_agent: none
nova_compute_virt_type: qemu
nova_libvirt_cpu_mode: none
prechecks_enable_host_ntp_checks: false

# They run Debian 12, which is older than Kolla asks for.
prechecks_enable_host_os_checks: false

# They have two cores between them, and allow lower limits than Kolla's defaults.
openstack_service_workers: 1
openstack_service_rpc_workers: 1
rabbitmq_enable_healthchecks: false
keepalived_track_script_enabled: false
haproxy_max_connections: 4000
haproxy_defaults_max_connections: 2000
default_container_dimensions: {}
nova_libvirt_dimensions: {}
qemu_max_files: 4096
qemu_max_processes: 4096
mariadb_innodb_log_file_size_mb: 96
mariadb_backup_host: controller0

# No package registry has ProxySQL, or the script that checks MariaDB's health.
proxysql_extra_volumes: [/usr/local/bin/proxysql:/usr/bin/proxysql:ro]
mariadb_healthcheck_test: [CMD, mariadb, --defaults-file=/etc/mysql/healthcheck.cnf, --execute=DO 1]
