# Each alert has a section of the same name in docs/runbook.md.
groups:
  - name: caravan
    rules:
      - alert: CaravanRoleDown
        expr: |
          max by (role) (up{job="caravan"}) == 0
          or absent(up{job="caravan", role="gateway"}) or absent(up{job="caravan", role="orchestrator"})
          or absent(up{job="caravan", role="tools"}) or absent(up{job="caravan", role="conversations"})
          or absent(up{job="caravan", role="billing"})
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No replica of {{ $labels.role }} answers."}

      - alert: CaravanRpcErrors
        expr: |
          sum by (role) (rate(caravan_rpc_duration_seconds_count{code=~"Internal|Unknown|Unavailable|DeadlineExceeded"}[5m]))
          / sum by (role) (rate(caravan_rpc_duration_seconds_count[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Over 5% of the calls to {{ $labels.role }} fail."}

      - alert: CaravanWritesSlow
        expr: |
          histogram_quantile(0.95, sum by (role, le) (rate(caravan_rpc_duration_seconds_bucket{method=~".*/(OpenRun|Append|Settle)"}[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "One in twenty writes of {{ $labels.role }} takes over 250 ms."}

      - alert: CaravanRunsWithoutOwner
        expr: max(caravan_runs{state="unowned"}) > 0
        for: 3m
        labels: {severity: critical}
        annotations: {summary: "Runs are ready to go on, and no orchestrator takes them."}

      - alert: CaravanQueueOld
        expr: max(caravan_queue_age_seconds) > 1800
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A message has been queued for over 30 minutes."}

      - alert: CaravanTakeovers
        expr: sum(increase(caravan_runs_recovered_total[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "Runs keep losing their orchestrators."}

      - alert: CaravanRunsFailing
        expr: |
          sum by (agent) (rate(caravan_runs_ended_total{status="failed"}[10m]))
          / sum by (agent) (rate(caravan_runs_ended_total[10m])) > 0.1
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "Over 10% of the runs of {{ $labels.agent }} fail."}

      - alert: CaravanModelErrors
        expr: |
          sum by (model) (rate(caravan_model_attempts_total{outcome="error"}[10m]))
          / sum by (model) (rate(caravan_model_attempts_total[10m])) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Over 20% of the attempts on {{ $labels.model }} fail."}

      - alert: CaravanToolErrors
        expr: |
          sum by (tool) (rate(caravan_tool_calls_total{status="error"}[10m]))
          / sum by (tool) (rate(caravan_tool_calls_total[10m])) > 0.5
          and sum by (tool) (increase(caravan_tool_calls_total[10m])) >= 10
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Most calls of {{ $labels.tool }} fail."}

      - alert: CaravanUnknownOutcome
        expr: sum(increase(caravan_unknown_tool_calls_total[15m])) > 0
        labels: {severity: critical}
        annotations: {summary: "A tool call may or may not have taken effect."}

      - alert: CaravanRunsHeld
        expr: max(caravan_runs{state="held"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Runs wait for review after a restore."}

      - alert: CaravanHoldsStuck
        expr: max(caravan_held_dollars) > 0 and max(caravan_runs{state="running"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Money is held, and no run is going."}

      - alert: CaravanHoldOverrun
        expr: sum(increase(caravan_hold_overruns_total[15m])) > 0
        labels: {severity: warning}
        annotations: {summary: "A provider reported more than was held."}

      - alert: CaravanStripeExportFailing
        expr: sum(increase(caravan_stripe_export_failures_total[15m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "For half an hour, usage has not been reaching Stripe."}

      - alert: CaravanSpendSurge
        expr: |
          sum(increase(caravan_cost_dollars_total[1h])) > 10
          and sum(rate(caravan_cost_dollars_total[1h])) > 4 * sum(rate(caravan_cost_dollars_total[1d] offset 1h))
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The last hour cost over four times as much as the day's average one."}
