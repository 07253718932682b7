# src/app/alerts.rs has the same rules, but for the first, for a box without Prometheus.
groups:
  - name: wecom-edge
    rules:
      - alert: WecomEdgeDown
        expr: up{job="wecom-edge"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The appliance does not answer. WeCom may never resend what it misses.

      - alert: WecomEdgeMessageErrors
        expr: rate(wecom_message_errors_total[5m]) > 0.05 * rate(wecom_messages_received_total[5m])
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: Errors are above 5% of messages. See wecom_message_error_reasons_total.

      - alert: WecomEdgeCallsFailing
        expr: wecom_breaker_level > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Calls to WeCom are failing in transit. Check the network.

      - alert: WecomEdgeQueueStuck
        expr: wecom_queue_age_seconds{queue!="sync"} > 300
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The {{ $labels.queue }} queue is over five minutes behind.

      - alert: WecomEdgeReconcileFailing
        expr: wecom_reconcile_failing == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A reconcile keeps failing. Run wecom-edge check.

      - alert: WecomEdgeReconcileOverdue
        expr: wecom_reconcile_age_seconds > 2 * wecom_reconcile_interval_seconds
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: No reconcile has ended for two intervals. Run wecom-edge status.

      - alert: WecomEdgeMassRemoval
        expr: wecom_reconcile_mass_removal == 1
        labels: { severity: warning }
        annotations:
          summary: A reconcile removed many records. Has the app's visible range been narrowed?

      - alert: WecomEdgeBackupOverdue
        expr: wecom_backup_age_seconds > 26 * 3600
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: There has been no backup for over 26 hours.

      - alert: WecomEdgeOffersPaused
        expr: wecom_offers_paused == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Offers are paused, as after a restore. DELETE /v1/pauses/offers resumes them.

      - alert: WecomEdgeDiskLow
        expr: wecom_disk_free_bytes < clamp_min(wecom_disk_size_bytes / 20, 256 * 1024 * 1024)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The disk is nearly full. Callbacks are refused once it is.

      - alert: WecomEdgeWalLarge
        expr: wecom_wal_bytes > 512 * 1024 * 1024
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The WAL is over 512 MiB. Is a program holding the database open?
