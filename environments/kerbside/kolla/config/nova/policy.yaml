# Written by the kerbside mixin.
{{ lookup("kerbside.mixin.plan").policy.nova | to_nice_yaml(width=10000) }}
