# promtool test rules alerts.test.yml
# Each alert fires for the instance `ill` and not for `well`, and only after its `for` period.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - { series: 'up{instance="ill",job="wecom-edge"}', values: 0x40 }
      - { series: 'up{instance="well",job="wecom-edge"}', values: 1x40 }
    alert_rule_test:
      - { alertname: WecomEdgeDown, eval_time: 1m, exp_alerts: [] }
      - alertname: WecomEdgeDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: { instance: ill, severity: critical, job: wecom-edge }
            exp_annotations:
              summary: The appliance does not answer. WeCom may never resend what it misses.

  - interval: 1m
    input_series:
      - { series: 'wecom_problem{instance="ill",code="sends_failing",subject="main"}', values: 1x40 }
      - { series: 'wecom_problem{instance="well",code="sends_failing",subject="main"}', values: 1 stale }
    alert_rule_test:
      - { alertname: WecomEdgeProblem, eval_time: 1m, exp_alerts: [] }
      - alertname: WecomEdgeProblem
        eval_time: 3m
        exp_alerts:
          - exp_labels: { instance: ill, severity: critical, code: sends_failing, subject: main }
            exp_annotations:
              summary: sends_failing for main. Run wecom-edge status for the remedy.
