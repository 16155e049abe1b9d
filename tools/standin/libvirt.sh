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
mkdir -p /var/lib/libvirt /var/log/libvirt /var/cache/libvirt /var/lib/nova/instances
rm -f /run/libvirtd.pid
# Something has to reap QEMU, or libvirt waits over a minute for each guest that it kills.
exec catatonit -- libvirtd
