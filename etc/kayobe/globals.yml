---
# The QEMU in Ubuntu's and Debian's images has SPICE. Rocky, which is Kayobe's default, has none.
os_distribution: ubuntu

kayobe_control_host_become: false
