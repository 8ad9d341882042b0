# Each alert is silent at the first time, and fires at the second.
rule_files: [alerts.yaml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="caravan", role="gateway"}', values: 1x20}
      - {series: 'up{job="caravan", role="orchestrator"}', values: 1x20}
      - {series: 'up{job="caravan", role="conversations", instance="a"}', values: 1x20}
      - {series: 'up{job="caravan", role="conversations", instance="b"}', values: 0x20}
      - {series: 'up{job="caravan", role="tools"}', values: 1x10 0x9}
      - {series: 'up{job="caravan", role="billing"}', values: 1x10 stale}
    promql_expr_test:
      - {eval_time: 10m, expr: 'ALERTS{alertname="CaravanRoleDown", alertstate="firing"}', exp_samples: []}
      - eval_time: 15m
        expr: 'sum without (alertname, alertstate) (ALERTS{alertname="CaravanRoleDown", alertstate="firing"})'
        exp_samples:
          - {labels: '{role="tools", severity="critical"}', value: 1}
          - {labels: '{job="caravan", role="billing", severity="critical"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'caravan_rpc_duration_seconds_count{role="billing", code="NotFound"}', values: 0+100x40}
      - {series: 'caravan_rpc_duration_seconds_count{role="billing", code="Unavailable"}', values: 0+1x20 40+20x19}
    promql_expr_test:
      - {eval_time: 20m, expr: 'ALERTS{alertname="CaravanRpcErrors", alertstate="firing"}', exp_samples: []}
      - eval_time: 35m
        expr: 'sum without (alertname, alertstate) (ALERTS{alertname="CaravanRpcErrors", alertstate="firing"})'
        exp_samples:
          - {labels: '{role="billing", severity="critical"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'caravan_rpc_duration_seconds_bucket{role="billing", method="a.B/Settle", le="0.064"}', values: 0+100x20 2010+10x19}
      - {series: 'caravan_rpc_duration_seconds_bucket{role="billing", method="a.B/Settle", le="1.024"}', values: 0+100x40}
      - {series: 'caravan_rpc_duration_seconds_bucket{role="billing", method="a.B/Settle", le="+Inf"}', values: 0+100x40}
    promql_expr_test:
      - {eval_time: 20m, expr: 'ALERTS{alertname="CaravanWritesSlow", alertstate="firing"}', exp_samples: []}
      - eval_time: 38m
        expr: 'sum without (alertname, alertstate) (ALERTS{alertname="CaravanWritesSlow", alertstate="firing"})'
        exp_samples:
          - {labels: '{role="billing", severity="warning"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'caravan_runs{state="unowned"}', values: 0 3 3 0 3 0 2x9}
    promql_expr_test:
      - {eval_time: 5m, expr: 'ALERTS{alertname="CaravanRunsWithoutOwner", alertstate="firing"}', exp_samples: []}
      - eval_time: 12m
        expr: 'sum without (alertname, alertstate) (ALERTS{alertname="CaravanRunsWithoutOwner", alertstate="firing"})'
        exp_samples:
          - {labels: '{severity="critical"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'caravan_queue_age_seconds', values: 0+60x40}
    promql_expr_test:
      - {eval_time: 30m, expr: 'ALERTS{alertname="CaravanQueueOld", alertstate="firing"}', exp_samples: []}
      - eval_time: 38m
        expr: 'sum without (alertname, alertstate) (ALERTS{alertname="CaravanQueueOld", alertstate="firing"})'
        exp_samples:
          - {labels: '{severity="warning"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'caravan_runs_recovered_total', values: 0 50x39 50+1x40}
    promql_expr_test:
      - {eval_time: 35m, expr: 'ALERTS{alertname="CaravanTakeovers", alertstate="firing"}', exp_samples: []}
      - eval_time: 75m
        expr: 'sum without (alertname, alertstate) (ALERTS{alertname="CaravanTakeovers", alertstate="firing"})'
        exp_samples:
          - {labels: '{severity="warning"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'caravan_runs_ended_total{agent="travel", status="completed"}', values: 0+20x50}
      - {series: 'caravan_runs_ended_total{agent="travel", status="failed"}', values: 0+1x20 30+10x29}
    promql_expr_test:
      - {eval_time: 20m, expr: 'ALERTS{alertname="CaravanRunsFailing", alertstate="firing"}', exp_samples: []}
      - eval_time: 40m
        expr: 'sum without (alertname, alertstate) (ALERTS{alertname="CaravanRunsFailing", alertstate="firing"})'
        exp_samples:
          - {labels: '{agent="travel", severity="critical"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'caravan_model_attempts_total{model="m", outcome="stop"}', values: 0+20x50}
      - {series: 'caravan_model_attempts_total{model="m", outcome="error"}', values: 0+1x20 40+20x29}
    promql_expr_test:
      - {eval_time: 20m, expr: 'ALERTS{alertname="CaravanModelErrors", alertstate="firing"}', exp_samples: []}
      - eval_time: 40m
        expr: 'sum without (alertname, alertstate) (ALERTS{alertname="CaravanModelErrors", alertstate="firing"})'
        exp_samples:
          - {labels: '{model="m", severity="warning"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'caravan_tool_calls_total{tool="busy", status="ok"}', values: 0+5x50}
      - {series: 'caravan_tool_calls_total{tool="busy", status="error"}', values: 0+1x20 50+30x29}
      - {series: 'caravan_tool_calls_total{tool="rare", status="error"}', values: 0+0.5x50}
    promql_expr_test:
      - {eval_time: 20m, expr: 'ALERTS{alertname="CaravanToolErrors", alertstate="firing"}', exp_samples: []}
      - eval_time: 40m
        expr: 'sum without (alertname, alertstate) (ALERTS{alertname="CaravanToolErrors", alertstate="firing"})'
        exp_samples:
          - {labels: '{tool="busy", severity="warning"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'caravan_unknown_tool_calls_total', values: 0x10 1x5}
    promql_expr_test:
      - {eval_time: 10m, expr: 'ALERTS{alertname="CaravanUnknownOutcome", alertstate="firing"}', exp_samples: []}
      - eval_time: 12m
        expr: 'sum without (alertname, alertstate) (ALERTS{alertname="CaravanUnknownOutcome", alertstate="firing"})'
        exp_samples:
          - {labels: '{severity="critical"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'caravan_runs{state="held"}', values: 4x20}
    promql_expr_test:
      - {eval_time: 10m, expr: 'ALERTS{alertname="CaravanRunsHeld", alertstate="firing"}', exp_samples: []}
      - eval_time: 18m
        expr: 'sum without (alertname, alertstate) (ALERTS{alertname="CaravanRunsHeld", alertstate="firing"})'
        exp_samples:
          - {labels: '{severity="warning"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'caravan_held_dollars', values: 0.5x40}
      - {series: 'caravan_runs{state="running"}', values: 2x20 0x19}
    promql_expr_test:
      - {eval_time: 20m, expr: 'ALERTS{alertname="CaravanHoldsStuck", alertstate="firing"}', exp_samples: []}
      - eval_time: 35m
        expr: 'sum without (alertname, alertstate) (ALERTS{alertname="CaravanHoldsStuck", alertstate="firing"})'
        exp_samples:
          - {labels: '{severity="warning"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'caravan_hold_overruns_total', values: 0x10 1x5}
    promql_expr_test:
      - {eval_time: 10m, expr: 'ALERTS{alertname="CaravanHoldOverrun", alertstate="firing"}', exp_samples: []}
      - eval_time: 12m
        expr: 'sum without (alertname, alertstate) (ALERTS{alertname="CaravanHoldOverrun", alertstate="firing"})'
        exp_samples:
          - {labels: '{severity="warning"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'caravan_stripe_export_failures_total', values: 0x10 1x49 2+1x40}
    promql_expr_test:
      - {eval_time: 55m, expr: 'ALERTS{alertname="CaravanStripeExportFailing", alertstate="firing"}', exp_samples: []}
      - eval_time: 95m
        expr: 'sum without (alertname, alertstate) (ALERTS{alertname="CaravanStripeExportFailing", alertstate="firing"})'
        exp_samples:
          - {labels: '{severity="warning"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'caravan_cost_dollars_total', values: 0+1x1500 1510+10x89}
    promql_expr_test:
      - {eval_time: 1500m, expr: 'ALERTS{alertname="CaravanSpendSurge", alertstate="firing"}', exp_samples: []}
      - eval_time: 1570m
        expr: 'sum without (alertname, alertstate) (ALERTS{alertname="CaravanSpendSurge", alertstate="firing"})'
        exp_samples:
          - {labels: '{severity="warning"}', value: 1}
