# The appliance keeps one list of problems, so these rules agree with its status and its own alerts.
groups:
  - name: wecom-edge
    rules:
      - alert: WecomEdgeDown
        expr: up{job="wecom-edge"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The appliance does not answer. WeCom may never resend what it misses.

      - alert: WecomEdgeProblem
        expr: wecom_problem == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.code }} for {{ $labels.subject }}. Run wecom-edge status for the remedy."
