# libvirt with no KVM, cgroups or security driver, and SPICE's TLS as Kolla configured it.
cat >/etc/libvirt/qemu.conf <<END
user = "root"
group = "root"
security_driver = "none"
remember_owner = 0
cgroup_controllers = []
namespaces = []
stdio_handler = "file"
max_core = 0
$(grep -s ^spice_ /etc/libvirt/kolla-qemu.conf)
END
# For live migration. libvirt refuses one between hosts that have the machine's one UUID.
cat >/etc/libvirt/libvirtd.conf <<END
listen_tls = 0
listen_tcp = 1
auth_tcp = "none"
host_uuid = "$(cat /proc/sys/kernel/random/uuid)"
END
mkdir -p /var/lib/libvirt /var/log/libvirt /var/cache/libvirt /var/lib/nova/instances
rm -f /run/libvirtd.pid
# Something has to reap QEMU, or libvirt waits over a minute for each guest that it kills.
exec catatonit -- libvirtd --listen
