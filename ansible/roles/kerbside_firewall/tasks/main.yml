---
- name: Show the firewall's table
  kerbside:
    job: firewall.jobs.show_table
    retired: "{{ __kerbside_retired | default(false) }}"
  run_once: true
  register: __kerbside_table

- name: Leave out the hosts that are down, or that the precheck found in line
  ansible.builtin.meta: end_host
  when: inventory_hostname not in __kerbside_table.due

- name: Bring the firewall's rules into line
  kerbside:
    job: firewall.jobs.keep_rules
    may_lack: true
  become: true
  register: __kerbside_rules

- name: Do so on the hosts that lack nftables
  when: __kerbside_rules.lacks_nftables
  become: true
  block:
    # The package starts no service. If it can't be had, the next task says what to do.
    - name: Install nftables
      ansible.builtin.package:
        name: nftables
      failed_when: false

    - name: Load the mixin's table
      kerbside:
        job: firewall.jobs.keep_rules
