# Run with `promtool test rules alerts_test.yml`.
rule_files:
  - alerts.yml

tests:
  - name: a cache that fills for half an hour is a notice, which clears
    interval: 1m
    input_series:
      - series: memleak_leak_growth_bytes_per_second{instance="a", pid="7", comm="server"}
        values: 2048x30 stale
      - series: memleak_leak_lost_bytes{instance="a", pid="7", comm="server"}
        values: 0x30 stale
      - series: memleak_finding_growth_bytes_per_second{instance="a", pid="7", comm="server", type="Entry"}
        values: 2048x30 stale
      - series: memleak_time_to_limit_seconds{instance="a", pid="7", comm="server"}
        values: 7200x30 stale
    alert_rule_test:
      - { alertname: MemleakGrowing, eval_time: 9m }
      - alertname: MemleakGrowing
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: info, instance: a, pid: "7", comm: server }
            exp_annotations:
              summary: server keeps growing
              description: >-
                PID 7 on a gains 2kiB a second of Entry; its limit is about 2h 0m 0s away. Run
                `memleak report 7` there.
      - { alertname: MemleakLeaking, eval_time: 30m }
      - { alertname: MemleakLimitWithinHours, eval_time: 30m }
      - { alertname: MemleakGrowing, eval_time: 37m }

  - name: growth that is held is a warning after an hour, and one alert while its line is found
    interval: 1m
    input_series:
      - series: memleak_leak_growth_bytes_per_second{instance="a", pid="7", comm="server"}
        values: 2048x90
      - series: memleak_finding_growth_bytes_per_second{instance="a", pid="7", comm="server", type="Session"}
        values: 2048x69 stale
      - series: memleak_finding_growth_bytes_per_second{instance="a", pid="7", comm="server", type="Session", function="accept", location="conn.c:88", holder="the global sessions"}
        values: _x70 2048x20
      - series: memleak_time_to_limit_seconds{instance="a", pid="7", comm="server"}
        values: 172800x90
    alert_rule_test:
      - { alertname: MemleakLeaking, eval_time: 64m }
      - alertname: MemleakLeaking
        eval_time: 75m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, pid: "7", comm: server }
            exp_annotations:
              summary: server leaks, and reaches its limit within a week
              description: >-
                PID 7 on a gains 2kiB a second of Session from accept (conn.c:88), held by the
                global sessions; its limit is about 2d 0h 0m 0s away. Run `memleak report 7` there.
      - { alertname: MemleakGrowing, eval_time: 75m }
      - { alertname: MemleakLimitWithinHours, eval_time: 75m }

  - name: lost memory pages if the limit is hours away, and is a notice if that is months away
    interval: 1m
    input_series:
      - series: memleak_leak_growth_bytes_per_second{instance="a", pid="7", comm="server"}
        values: 2048x20
      - series: memleak_leak_lost_bytes{instance="a", pid="7", comm="server"}
        values: 4096x20
      - series: memleak_finding_growth_bytes_per_second{instance="a", pid="7", comm="server", function="accept", holder="nothing"}
        values: 2048x20
      - series: memleak_time_to_limit_seconds{instance="a", pid="7", comm="server"}
        values: 7200x20
      - series: memleak_leak_growth_bytes_per_second{instance="a", pid="8", comm="slow"}
        values: 8x20
      - series: memleak_leak_lost_bytes{instance="a", pid="8", comm="slow"}
        values: 64x20
      - series: memleak_finding_growth_bytes_per_second{instance="a", pid="8", comm="slow", function="log", holder="nothing"}
        values: 8x20
      - series: memleak_time_to_limit_seconds{instance="a", pid="8", comm="slow"}
        values: 8640000x20
    alert_rule_test:
      - { alertname: MemleakLimitWithinHours, eval_time: 14m }
      - alertname: MemleakLimitWithinHours
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, pid: "7", comm: server }
            exp_annotations:
              summary: server reaches its memory limit in 2h 0m 0s
              description: >-
                PID 7 on a gains 2kiB a second from accept, held by nothing; its limit is about 2h
                0m 0s away. Run `memleak report 7` there.
      - { alertname: MemleakLeaking, eval_time: 15m }
      - alertname: MemleakGrowing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: info, instance: a, pid: "8", comm: slow }
            exp_annotations:
              summary: slow keeps growing
              description: >-
                PID 8 on a gains 8B a second from log, held by nothing; its limit is about 100d 0h
                0m 0s away. Run `memleak report 8` there.

  - name: a cache that fills in each hour stays a notice
    interval: 1m
    input_series:
      - series: memleak_leak_growth_bytes_per_second{instance="a", pid="7", comm="server"}
        values: 2048x20 stale _x38 2048x20 stale
      - series: memleak_time_to_limit_seconds{instance="a", pid="7", comm="server"}
        values: 7200x20 stale _x38 7200x20 stale
    alert_rule_test:
      - { alertname: MemleakLeaking, eval_time: 80m }
      - { alertname: MemleakLimitWithinHours, eval_time: 80m }

  - name: when the limit is raised, the warning takes over from the page at once
    interval: 1m
    input_series:
      - series: memleak_leak_growth_bytes_per_second{instance="a", pid="7", comm="server"}
        values: 2048x30
      - series: memleak_leak_lost_bytes{instance="a", pid="7", comm="server"}
        values: 4096x30
      - series: memleak_time_to_limit_seconds{instance="a", pid="7", comm="server"}
        values: 7200x20 86400x10
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{ labels: '{alertname="MemleakLimitWithinHours"}', value: 1 }]
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 21m
        exp_samples: [{ labels: '{alertname="MemleakLeaking"}', value: 1 }]

  - name: a warning does not turn into a notice as its leak stops
    interval: 1m
    input_series:
      - series: memleak_leak_growth_bytes_per_second{instance="a", pid="7", comm="server"}
        values: 2048x24 stale
      - series: memleak_leak_lost_bytes{instance="a", pid="7", comm="server"}
        values: 4096x24 stale
      - series: memleak_time_to_limit_seconds{instance="a", pid="7", comm="server"}
        values: 86400x20 stale
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 28m
        exp_samples: [{ labels: '{alertname="MemleakLeaking"}', value: 1 }]
      - { expr: 'ALERTS{alertstate="firing"}', eval_time: 31m }

  - name: a limit that is minutes away pages, whatever the cause
    interval: 1m
    input_series:
      - series: memleak_time_to_limit_seconds{instance="a", pid="7", comm="server"}
        values: 1800x20
    alert_rule_test:
      - alertname: MemleakLimitWithinHours
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, pid: "7", comm: server }
            exp_annotations:
              summary: server reaches its memory limit in 30m 0s
              description: >-
                PID 7 on a keeps growing, and no leak is named yet; its limit is about 30m 0s away.
                Run `memleak list` there.

  - name: a service has one alert while its workers come and go, and they have none
    interval: 1m
    input_series:
      - series: memleak_leak_growth_bytes_per_second{instance="a", service="web"}
        values: 2048x20
      - series: memleak_finding_growth_bytes_per_second{instance="a", service="web", function="accept"}
        values: 2048x20
      - series: memleak_service_time_to_limit_seconds{instance="a", service="web"}
        values: 1800x20
      - series: memleak_pooled_info{instance="a", pid="7", service="web"}
        values: 1x16 stale
      - series: memleak_pooled_info{instance="a", pid="8", service="web"}
        values: _x16 1x4
      - series: memleak_time_to_limit_seconds{instance="a", pid="7"}
        values: 60x16 stale
    alert_rule_test:
      - alertname: MemleakLimitWithinHours
        eval_time: 18m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, service: web }
            exp_annotations:
              summary: web reaches its memory limit in 30m 0s
              description: >-
                The service web on a gains 2kiB a second from accept; its limit is about 30m 0s
                away. Run `memleak report` there.
      - { alertname: MemleakGrowing, eval_time: 18m }
      - { alertname: MemleakLeaking, eval_time: 18m }

  - name: free memory alerts only if it is the cause, is large, and lasts
    interval: 1m
    input_series:
      - series: memleak_heap_bytes{instance="a", pid="7", comm="pinned", state="free_resident"}
        values: 536870912x40
      - series: memleak_heap_bytes{instance="a", pid="7", comm="pinned", state="used"}
        values: 300000000x40
      - series: memleak_cause_info{instance="a", pid="7", comm="pinned", cause="allocator"}
        values: 1x40
      - series: memleak_heap_bytes{instance="a", pid="8", comm="full", state="free_resident"}
        values: 536870912x40
      - series: memleak_cause_info{instance="a", pid="8", comm="full", cause="leak"}
        values: 1x40
      - series: memleak_heap_bytes{instance="a", pid="9", comm="small", state="free_resident"}
        values: 20000000x40
      - series: memleak_cause_info{instance="a", pid="9", comm="small", cause="allocator"}
        values: 1x40
    alert_rule_test:
      - { alertname: MemleakAllocatorKeepsMemory, eval_time: 29m }
      - alertname: MemleakAllocatorKeepsMemory
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: info, instance: a, pid: "7", comm: pinned, state: free_resident }
            exp_annotations:
              summary: The allocator of pinned keeps memory that is free
              description: >-
                PID 7 on a has 512MiB that is freed, but resident. `memleak report 7` there gives
                the remedy.

  - name: steady loss alerts, and one burst does not
    interval: 1m
    input_series:
      - series: memleak_lost_events_total{instance="a", pid="7", comm="server", reason="ring_full"}
        values: 0+50x20
      - series: memleak_lost_events_total{instance="a", pid="8", comm="burst", reason="ring_full"}
        values: 0 900x20
    alert_rule_test:
      - alertname: MemleakEventsLost
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, pid: "7", comm: server, reason: ring_full }
            exp_annotations:
              summary: memleak is losing events of server
              description: >-
                The figures for PID 7 on a are incomplete (ring_full). Trace it with an overhead
                budget or a longer sample interval.

  - name: a daemon that is down or cannot save alerts
    interval: 1m
    input_series:
      - { series: 'up{job="memleak", instance="a"}', values: 1 0x20 }
      - { series: 'up{job="memleak", instance="b"}', values: 1x20 }
      - { series: 'up{job="node", instance="b"}', values: 0x20 }
      - { series: 'memleak_state_writable{instance="b"}', values: 1 0x20 }
    alert_rule_test:
      - { alertname: MemleakDown, eval_time: 5m }
      - alertname: MemleakDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, job: memleak, instance: a }
            exp_annotations:
              summary: memleak does not answer on a
              description: No leak there will be noticed until it does.
      - alertname: MemleakCannotSave
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning, instance: b }
            exp_annotations:
              summary: memleak cannot save reports on b
              description: Tracing goes on. `memleak list` there gives the cause.
