---
# For "promtool test rules".
rule_files: [our.rules]
tests:
  - name: A node is down when its API, its metrics or its proxy is, but not for a restart
    interval: 1m
    input_series:
      - {series: 'up{job="kerbside_proxy", instance="gone"}', values: 0x10}
      - {series: 'up{job="kerbside_node", instance="gone"}', values: 0x10}
      - {series: 'up{job="kerbside_proxy", instance="hung"}', values: 1x10}
      - {series: 'up{job="kerbside_node", instance="hung"}', values: 1x10}
      - {series: 'kerbside_node_proxy_answers{job="kerbside_node", instance="hung"}', values: 0x10}
      - {series: 'up{job="kerbside_node", instance="restarted"}', values: 1x7 0 0 0}
      - {series: 'up{job="node", instance="other"}', values: 0x10}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="KerbsideNodeDown", instance="gone"}', value: 1}
          - {labels: '{alertname="KerbsideNodeDown", instance="hung"}', value: 1}

  - name: A drained node is shown as that, also once its host is off, and not after it is back
    interval: 1m
    input_series:
      - {series: 'up{job="kerbside_node", instance="off"}', values: 1 1 0x18}
      - {series: 'kerbside_node_drained{job="kerbside_node", instance="off"}', values: 0 1 stale}
      - {series: 'up{job="kerbside_node", instance="back"}', values: 1 1 0x18}
      - {series: 'kerbside_node_drained{job="kerbside_node", instance="back"}', values: 1 0 stale}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 18m
        exp_samples:
          - {labels: '{alertname="KerbsideNodeDrained", instance="off"}', value: 1}
          - {labels: '{alertname="KerbsideNodeDown", instance="back"}', value: 1}

  - name: The front door is down
    interval: 1m
    input_series:
      - {series: 'probe_success{job="kerbside_door", instance="cloud:5898"}', values: 1 1 0x8}
      - {series: 'probe_success{job="blackbox_exporter", instance="other"}', values: 0x10}
    alert_rule_test:
      - {alertname: KerbsideFrontDoorDown, eval_time: 4m}
      - alertname: KerbsideFrontDoorDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: kerbside_door, instance: "cloud:5898", severity: critical}
            exp_annotations:
              summary: Kerbside's front door is down at cloud:5898
              description: Users can't open SPICE consoles. Run kayobe-kerbside check to find out why.

  - name: The blackbox exporter is down
    interval: 1m
    input_series:
      - {series: 'up{job="kerbside_door", instance="cloud:5898"}', values: 0x12}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="KerbsideFrontDoorUnwatched"}', value: 1}

  - name: The first denials count, though their counter is new
    interval: 1m
    input_series:
      - {series: 'up{job="kerbside_proxy", instance="a"}', values: 1x40}
      - {series: 'kerbside_proxy_denied_total{job="kerbside_proxy", instance="a"}', values: _x15 50x25}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="KerbsideDeniedLoginsRising"}', value: 1}
      - {expr: ALERTS, eval_time: 40m}

  - name: A few denials and a missed scrape are no rise
    interval: 1m
    input_series:
      - {series: 'up{job="kerbside_proxy", instance="a"}', values: 1x9 0 1x9}
      - series: 'kerbside_proxy_denied_total{job="kerbside_proxy", instance="a"}'
        values: 500+1x9 stale 511+1x9
    promql_expr_test:
      - {expr: ALERTS, eval_time: 18m}

  - name: Sessions that stay unchecked raise one alert, and a moment of it none
    interval: 1m
    input_series:
      - {series: 'kerbside_node_unchecked_sessions{instance="a"}', values: 0 1 0 0 2 2 2}
      - {series: 'kerbside_node_unchecked_sessions{instance="b"}', values: 0 0 0 0 1 1 1}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 2m}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="KerbsideSessionsUnchecked"}', value: 1}

  - name: A certificate has 29 days left, for SPICE or for HTTPS, and another 31
    interval: 1m
    input_series:
      - {series: 'kerbside_node_certificate_expiry_timestamp_seconds{instance="a"}', values: 2505600x9}
      - {series: 'kerbside_node_certificate_expiry_timestamp_seconds{instance="b"}', values: 2678400x9}
      - {series: 'probe_ssl_earliest_cert_expiry{job="kerbside_door", instance="c"}', values: 2505600x9}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 9m
        exp_samples:
          - {labels: '{alertname="KerbsideCertificateExpiring", instance="a"}', value: 1}
          - {labels: '{alertname="KerbsideCertificateExpiring", instance="c"}', value: 1}
