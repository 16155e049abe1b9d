---
# Every setting of the mixin, with its default. Set one in any top-level file of the site's config
# or environment, such as kerbside.yml, or in its inventory/group_vars/all.
#
# They are variables of the inventory itself because those rank below every group_vars folder.
all:
  vars:
    # "managed": the mixin deploys Kerbside. "external": it runs elsewhere, on config files that
    # the mixin writes. "kolla": Kolla-Ansible's patched kerbside role deploys it.
    kerbside_mode: managed

    # Where users fetch their console file. Empty means Kolla's public protocol and external name,
    # and kerbside_api_port. Required in external mode. With HAProxy's single external front end,
    # give Kerbside a name of its own on that front end's port.
    kerbside_public_url: ""

    # The port of Kerbside's API and web UI.
    kerbside_api_port: 13002

    # The port for SPICE over TLS.
    kerbside_secure_port: 5898

    # The port that tells a SPICE client to use TLS, if it tries plaintext first.
    kerbside_insecure_port: 5899

    # The port of each node's Prometheus metrics.
    kerbside_metrics_port: 13003

    # true: noVNC stays, beside SPICE. false: SPICE alone. Unset is false on a new cloud; on one
    # that runs VNC, the precheck asks for a choice.
    kerbside_keep_novnc:

    # true vouches that the hypervisors' QEMU has SPICE, where the precheck can't pull or run the
    # image.
    kerbside_qemu_has_spice: false

    # Where a QEMU with SPICE comes from, for a nova-libvirt image that lacks one: "almalinux" for
    # Rocky 10, "ligenix" for Rocky 9, "distribution" for Debian and Ubuntu, or the URL of the
    # site's own RPM repository. Empty leaves the image as it is.
    kerbside_qemu_source: ""

    # The service account in Keystone.
    kerbside_keystone_user: kerbside

    # Its role, which may look a console token up, check a group's members, list instances, and read
    # whether a user still has access. It can't open a console. "admin" needs no policy rule.
    kerbside_keystone_role: kerbside

    # The Keystone group whose members may log in to the web UI. Any member can open any project's
    # console, so it is for operators. End users need no group.
    kerbside_access_group: kerbside

    # The Keystone group whose members may also fetch console files that bypass the proxy. In the
    # mode managed that holds only for sources other than OpenStack.
    kerbside_admin_group: kerbside-admins

    # Members of the access group: names of users in the domain "default".
    kerbside_users: []

    # Members of both groups.
    kerbside_admins: []

    # true serves the web UI on the public side too.
    kerbside_public_ui: false

    # false leaves our actions, and our desktop in the Console tab, out of Horizon.
    kerbside_horizon_button: true

    # Options of remote-viewer's for every console file, such as {fullscreen: true}, key bindings
    # or a proxy.
    kerbside_viewer_options: {}

    # true refuses a console to anyone who has only its URL. The button and "openstack console
    # open" say who is asking, and still work.
    kerbside_require_user: false

    # "mixin": an nftables table of the mixin's closes the console ports and the nodes' own.
    # "site": a firewall of the site's does, and validation still proves it.
    kerbside_firewall: mixin

    # The networks that may reach the front door.
    kerbside_client_cidrs: [0.0.0.0/0, "::/0"]

    # Requests a minute from one address, on the public side. It may open 16 times as many SPICE
    # connections.
    kerbside_rate_limit: 600

    # The addresses from which an external Kerbside dials the hypervisors.
    kerbside_external_addresses: []

    # The hypervisors' ports that the firewall closes. QEMU takes them upward from 5900: one for
    # each display of each guest, and one more for SPICE over TLS.
    kerbside_console_ports: 5900-6031

    # false: hooks never write to the site's config. Run the secrets and certificates playbooks
    # by hand, and commit what they make.
    kerbside_generate_secrets: true

    # true, for one run, makes new secrets and certificates although Kerbside is already deployed.
    kerbside_replace_lost: false

    # The image of a site's own, with python3, kerbside and gunicorn on its PATH. Empty means ours.
    kerbside_image: ""

    # The registry that our image is pushed to and pulled from. Empty builds it on each node.
    kerbside_image_registry: "{{ kolla_docker_registry | default('', true) }}"

    # What our image is built on: any with Python 3.11 or later and its venv module.
    kerbside_base_image: python:3.12-slim

    # Build arguments, such as PIP_INDEX_URL, PIP_TRUSTED_HOST, SPICE_HTML5_URL and https_proxy.
    kerbside_image_build_args: {}

    # Kerbside's database.
    kerbside_database_name: kerbside

    # Its user. Empty means "kerbside", or Kolla's database_user with use_common_mariadb_user.
    kerbside_database_user: ""

    # false: changes are staged on the nodes, and the report says that a restart is pending.
    kerbside_restart: true

    # true restarts a node even though no other node is serving or has room for its sessions, or
    # though the control host can't reach the address that an override gives to viewers.
    kerbside_restart_force: false

    # How long a draining node waits for its next session to move or end, before it restarts.
    kerbside_drain_seconds: 60

    # true lets kerbside-drain.yml take a node out of service although the others lack room for its
    # sessions, or none is left.
    kerbside_drain_force: false

    # true makes kerbside-drain.yml also move the VIPs off a host in --limit, with every desktop
    # staying open. That moves every API's address, so give it with -e, for one run.
    kerbside_drain_vip: false

    # The most sessions that one node admits, up to 500.
    kerbside_max_sessions: 200

    # For how many days ended sessions and Kerbside's audit trail are kept. 0 keeps them for ever.
    kerbside_history_days: 90

    # More clouds for Kerbside to serve, each an entry as in its sources.yaml.
    kerbside_extra_sources: []

    # Hypervisors reserved for projects, each with a name, hosts, projects and flavors.
    kerbside_pools: []

    # What may go in and out of each project's desktops. Each has a name, projects, and any of
    # clipboard_in, clipboard_out, files, usb, microphone, smartcard, idle_minutes, max_hours and
    # owner_only. One with no projects is the default for all others.
    kerbside_profiles: []

    # The inventory host from which the user's side is checked. It needs Python's cryptography.
    kerbside_validate_from: localhost

    # true boots a canary on every hypervisor, instead of on one.
    kerbside_validate_every_hypervisor: false

    # false: validation boots no canary and opens no console, and its verdict is NOT PROVEN.
    kerbside_canary: true

    # The name or ID of the canary's image, such as a signed one. Empty uploads one for each run.
    kerbside_canary_image: ""

    # The name or ID of the canary's flavor. Empty makes one that fits the image and the host.
    kerbside_canary_flavor: ""

    # The name or ID of the canary's project, of which the user kerbside-canary becomes a member.
    # Empty means a project of our own, kerbside-canary.
    kerbside_canary_project: ""

    # Where validation writes its JSON report.
    kerbside_report_path: "{{ kolla_config_path }}/kerbside-report.json"

    # true makes kerbside-destroy.yml delete the database, the secrets and the issued certificates.
    kerbside_destroy_data: false

    # true makes kerbside-destroy.yml open a hypervisor's ports while guests still have SPICE.
    kerbside_destroy_force: false
