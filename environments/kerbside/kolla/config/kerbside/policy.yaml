---
# Who may open, list and close sessions, in the language of oslo.policy. A site's
# kolla/config/kerbside/policy.yaml is merged over this. The target has the session's project_id.
member_of_its_project: role:member and project_id:%(project_id)s
has_its_desktops: role:kerbside-desktop and role:reader and project_id:%(project_id)s
looks_after_all: role:admin or role:kerbside-helpdesk

# Keep this like Nova's os_compute_api:os-remote-consoles. Anyone else has a bare URL's terms.
console_session:open: rule:member_of_its_project or rule:has_its_desktops or role:admin
console_session:list: rule:member_of_its_project or rule:looks_after_all
console_session:list:all_projects: rule:looks_after_all
console_session:close: rule:member_of_its_project or rule:looks_after_all
console_session:close:all_projects: rule:looks_after_all
console_node:list: rule:looks_after_all
# Keep this like Nova's os_compute_api:os-extended-server-attributes.
console_session:show:hypervisor: role:admin
