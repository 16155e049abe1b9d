---
# Who may open, list and close sessions, in the language of oslo.policy. A site's
# kolla/config/kerbside/policy.yaml is merged over this. The target has the session's project_id.
member_of_its_project: role:member and project_id:%(project_id)s
looks_after_all: role:admin or role:kerbside-helpdesk

# Keep this like Nova's os_compute_api:os-remote-consoles. Anyone else has a bare URL's terms.
console_session:open: rule:member_of_its_project or role:admin
console_session:list: rule:member_of_its_project or rule:looks_after_all
console_session:list:all_projects: rule:looks_after_all
console_session:close: rule:member_of_its_project or rule:looks_after_all
console_session:close:all_projects: rule:looks_after_all
