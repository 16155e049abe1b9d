{# Kolla makes a pass of Jinja of its own, then adds these jobs to its own list. #}
{% set plan = lookup('kerbside.mixin.plan') %}
{% set door, settings = plan.door, plan.settings %}
{% macro kolla(expression) %}{{ '{{ ' ~ expression ~ ' }}' }}{% endmacro %}
{% macro at(host, port) %}{{ '[' ~ host ~ ']' if ':' in host else host }}:{{ port }}{% endmacro %}
{% macro each_node(port) %}
    static_configs:
{% for node in plan.groups.nodes %}
      - targets: ["{{ at(plan.hosts[node].internal.address, port) }}"]
        labels: {instance: "{{ node }}"}
{% endfor %}
{% endmacro %}
{% macro probe(part, module, target) %}
      - targets: ["{{ target }}"]
        labels: {service: kerbside, part: {{ part }}, module: {{ module }}}
{% endmacro %}
# Written by the kerbside mixin.
{% if plan.groups.monitors %}
{% if settings.mode == 'managed' %}
scrape_configs:
  - job_name: kerbside_proxy
{{ each_node(settings.metrics_port) }}
  - job_name: kerbside_node
    scheme: {{ kolla("'https' if kolla_enable_tls_backend | bool else 'http'") }}
    tls_config:
      insecure_skip_verify: {{ kolla("'false' if kolla_verify_tls_backend | bool else 'true'") }}
{{ each_node(door.node_ports[0]) }}
{% endif %}
{{ '{% if enable_prometheus_blackbox_exporter | bool %}' }}
{% if settings.mode != 'managed' %}
scrape_configs:
{% endif %}
  - job_name: kerbside_door
    metrics_path: /probe
    static_configs:
{% if door.balanced %}
{{ probe('api', 'http_2xx', door.url ~ '?healthz') }}
{% else %}
{# Only the mixin's HAProxy has a page that answers 200 with no token. #}
{{ probe('api', 'tcp_connect', at(door.url | urlsplit('hostname'), door.url | urlsplit('port') or {'http': 80, 'https': 443}[door.url | urlsplit('scheme')])) }}
{% endif %}
{{ probe('tls', 'tcp_connect', at(door.host, settings.secure_port)) }}
{{ probe('plaintext', 'tcp_connect', at(door.host, settings.insecure_port)) }}
    relabel_configs:
      - {source_labels: [module], target_label: __param_module}
      - {source_labels: [__address__], target_label: __param_target}
      - {source_labels: [__address__], target_label: instance}
      - target_label: __address__
        replacement: "{{ kolla("api_interface_address | put_address_in_context('url')") }}:{{ kolla('prometheus_blackbox_exporter_port') }}"
{{ '{% endif %}' }}
{% endif %}
