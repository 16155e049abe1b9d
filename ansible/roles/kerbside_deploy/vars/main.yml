---
# Whether a role of ours may still be on a project that earlier releases used. Without the two
# earlier hooks to say so, that waits for the next run that has them.
__kerbside_is_moving: >-
  {{ __kerbside.plan.settings.mode == 'managed' and not ansible_check_mode
  and (__kerbside_account.has_old_grants | default(false) or __kerbside_groups.has_old_grants | default(false)) }}
# For how long a new node may take to become healthy.
__kerbside_start_seconds: 90
