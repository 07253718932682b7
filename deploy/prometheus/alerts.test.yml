# promtool test rules alerts.test.yml
# Each alert fires for the instance `ill` and not for `well`, and not before its time.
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
      - { series: 'wecom_message_errors_total{instance="ill"}', values: 0+6x40 }
      - { series: 'wecom_message_errors_total{instance="well"}', values: 0+4x40 }
      - { series: 'wecom_messages_received_total{instance="ill"}', values: 0+100x40 }
      - { series: 'wecom_messages_received_total{instance="well"}', values: 0+100x40 }
    alert_rule_test:
      - { alertname: WecomEdgeMessageErrors, eval_time: 9m, exp_alerts: [] }
      - alertname: WecomEdgeMessageErrors
        eval_time: 11m
        exp_alerts:
          - exp_labels: { instance: ill, severity: critical }
            exp_annotations:
              summary: Errors are above 5% of messages. See wecom_message_error_reasons_total.

  - interval: 1m
    input_series:
      - { series: 'wecom_breaker_level{instance="ill"}', values: 1x40 }
      - { series: 'wecom_breaker_level{instance="well"}', values: 0x40 }
    alert_rule_test:
      - { alertname: WecomEdgeCallsFailing, eval_time: 1m, exp_alerts: [] }
      - alertname: WecomEdgeCallsFailing
        eval_time: 3m
        exp_alerts:
          - exp_labels: { instance: ill, severity: critical }
            exp_annotations:
              summary: Calls to WeCom are failing in transit. Check the network.

  - interval: 1m
    input_series:
      - { series: 'wecom_queue_age_seconds{instance="ill",queue="outbox"}', values: 400x40 }
      - { series: 'wecom_queue_age_seconds{instance="well",queue="outbox"}', values: 200x40 }
      - { series: 'wecom_queue_age_seconds{instance="well",queue="sync"}', values: 4000x40 }
    alert_rule_test:
      - { alertname: WecomEdgeQueueStuck, eval_time: 4m, exp_alerts: [] }
      - alertname: WecomEdgeQueueStuck
        eval_time: 6m
        exp_alerts:
          - exp_labels: { instance: ill, severity: critical, queue: outbox }
            exp_annotations:
              summary: The outbox queue is over five minutes behind.

  - interval: 1m
    input_series:
      - { series: 'wecom_reconcile_failing{instance="ill"}', values: 1x40 }
      - { series: 'wecom_reconcile_failing{instance="well"}', values: 0x40 }
    alert_rule_test:
      - { alertname: WecomEdgeReconcileFailing, eval_time: 9m, exp_alerts: [] }
      - alertname: WecomEdgeReconcileFailing
        eval_time: 11m
        exp_alerts:
          - exp_labels: { instance: ill, severity: warning }
            exp_annotations:
              summary: A reconcile keeps failing. Run wecom-edge check.

  - interval: 1m
    input_series:
      - { series: 'wecom_reconcile_age_seconds{instance="ill"}', values: 180000x40 }
      - { series: 'wecom_reconcile_age_seconds{instance="well"}', values: 90000x40 }
      - { series: 'wecom_reconcile_interval_seconds{instance="ill"}', values: 86400x40 }
      - { series: 'wecom_reconcile_interval_seconds{instance="well"}', values: 86400x40 }
    alert_rule_test:
      - { alertname: WecomEdgeReconcileOverdue, eval_time: 9m, exp_alerts: [] }
      - alertname: WecomEdgeReconcileOverdue
        eval_time: 11m
        exp_alerts:
          - exp_labels: { instance: ill, severity: warning }
            exp_annotations:
              summary: No reconcile has ended for two intervals. Run wecom-edge status.

  - interval: 1m
    input_series:
      - { series: 'wecom_reconcile_mass_removal{instance="ill"}', values: 1x40 }
      - { series: 'wecom_reconcile_mass_removal{instance="well"}', values: 0x40 }
    alert_rule_test:
      - alertname: WecomEdgeMassRemoval
        eval_time: 1m
        exp_alerts:
          - exp_labels: { instance: ill, severity: warning }
            exp_annotations:
              summary: A reconcile removed many records. Has the app's visible range been narrowed?

  - interval: 1m
    input_series:
      - { series: 'wecom_backup_age_seconds{instance="ill"}', values: 94000x40 }
      - { series: 'wecom_backup_age_seconds{instance="well"}', values: 90000x40 }
    alert_rule_test:
      - { alertname: WecomEdgeBackupOverdue, eval_time: 9m, exp_alerts: [] }
      - alertname: WecomEdgeBackupOverdue
        eval_time: 11m
        exp_alerts:
          - exp_labels: { instance: ill, severity: warning }
            exp_annotations:
              summary: There has been no backup for over 26 hours.

  - interval: 1m
    input_series:
      - { series: 'wecom_offers_paused{instance="ill"}', values: 1x40 }
      - { series: 'wecom_offers_paused{instance="well"}', values: 0x40 }
    alert_rule_test:
      - { alertname: WecomEdgeOffersPaused, eval_time: 9m, exp_alerts: [] }
      - alertname: WecomEdgeOffersPaused
        eval_time: 11m
        exp_alerts:
          - exp_labels: { instance: ill, severity: warning }
            exp_annotations:
              summary: Offers are paused, as after a restore. DELETE /v1/pauses/offers resumes them.

  - interval: 1m
    input_series:
      - { series: 'wecom_disk_free_bytes{instance="ill"}', values: 400000000x40 }
      - { series: 'wecom_disk_free_bytes{instance="well"}', values: 600000000x40 }
      - { series: 'wecom_disk_size_bytes{instance="ill"}', values: 10000000000x40 }
      - { series: 'wecom_disk_size_bytes{instance="well"}', values: 10000000000x40 }
    alert_rule_test:
      - { alertname: WecomEdgeDiskLow, eval_time: 4m, exp_alerts: [] }
      - alertname: WecomEdgeDiskLow
        eval_time: 6m
        exp_alerts:
          - exp_labels: { instance: ill, severity: critical }
            exp_annotations:
              summary: The disk is nearly full. Callbacks are refused once it is.

  - interval: 1m
    input_series:
      - { series: 'wecom_wal_bytes{instance="ill"}', values: 600000000x40 }
      - { series: 'wecom_wal_bytes{instance="well"}', values: 17000000x40 }
    alert_rule_test:
      - { alertname: WecomEdgeWalLarge, eval_time: 9m, exp_alerts: [] }
      - alertname: WecomEdgeWalLarge
        eval_time: 11m
        exp_alerts:
          - exp_labels: { instance: ill, severity: warning }
            exp_annotations:
              summary: The WAL is over 512 MiB. Is a program holding the database open?
