{# Kayobe doesn't merge Python files, and sites use _9999. So this one is what Kolla would have
   installed anyway, followed by ours. Even with no button it must stay: any file replaces Kolla's. #}
{% set namesakes = kolla_openstack_custom_config_paths | product(['/kolla/config/horizon/_9998-kolla-settings.py']) | map('join') | select('exists') | map('realpath') | unique | list %}
{% set button = lookup('kerbside.mixin.plan', 'button') %}
{% if namesakes | length > 1 %}
{{ lookup('template', namesakes[-2]) }}
{% else %}
{% raw %}{% include '_9998-kolla-settings.py.j2' %}{% endraw %}


{% endif %}
{% if button.door %}

# Written by the kerbside mixin: the action "Open desktop". It is text that is compiled within the
# try, since Horizon drops a whole file that has a syntax error.
{{ '{% raw %}' }}
try:
    KERBSIDE_DOOR = {{ button.door | to_json }}
    kerbside_sources, kerbside_loader = {}, {}
{% for name, text in button.sources.items() %}
    kerbside_sources["{{ name }}"] = r'''{{ text }}'''
{% endfor %}
    exec(kerbside_sources["horizon.loader"], kerbside_loader)
    MIDDLEWARE = kerbside_loader["with_ours"](MIDDLEWARE, kerbside_sources)
except Exception:
    import logging

    logging.getLogger("horizon.kerbside").exception("kerbside: Horizon gets no action Open desktop")
{{ '{% endraw %}' }}
{% endif %}
