# Run with `promtool test rules alerts_test.yml`.
rule_files:
  - alerts.yml

tests:
  - name: only the leaking site alerts, and it stops once the site is stable
    interval: 1m
    input_series:
      - series: memleak_site_leaking{instance="a", pid="7", comm="server", site="9f", function="accept"}
        values: 0x4 1x9 0x20
      - series: memleak_site_growth_bytes_per_second{instance="a", pid="7", comm="server", site="9f", function="accept"}
        values: 2048x35
      - series: memleak_site_leaking{instance="a", pid="7", comm="server", site="51", function="cache"}
        values: 0x35
      - series: memleak_site_growth_bytes_per_second{instance="a", pid="7", comm="server", site="51", function="cache"}
        values: 9000x35
    alert_rule_test:
      - { alertname: MemleakSiteLeaking, eval_time: 4m }
      - alertname: MemleakSiteLeaking
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, pid: "7", comm: server, site: 9f, function: accept }
            exp_annotations:
              summary: server leaks in accept
              description: PID 7 on a leaks up to 2kiB a second. Run `memleak report 7` there.
      - { alertname: MemleakSiteLeaking, eval_time: 21m }

  - name: a leaking type alerts, and its heap only if no type does
    interval: 1m
    input_series:
      - series: memleak_type_leaking{instance="a", pid="7", comm="server", type="Session"}
        values: 0x4 1x9 0x20
      - series: memleak_type_growth_bytes_per_second{instance="a", pid="7", comm="server", type="Session"}
        values: 2048x35
      - series: memleak_type_leaking{instance="a", pid="7", comm="server", type="Entry"}
        values: 0x35
      - series: memleak_type_growth_bytes_per_second{instance="a", pid="7", comm="server", type="Entry"}
        values: 9000x35
      - series: memleak_heap_leaking{instance="a", pid="7", comm="server"}
        values: 0x4 1x9 0x20
      - series: memleak_heap_growth_bytes_per_second{instance="a", pid="7", comm="server"}
        values: 11048x35
      - series: memleak_type_leaking{instance="a", pid="8", comm="mixed", type="other"}
        values: 0x35
      - series: memleak_heap_leaking{instance="a", pid="8", comm="mixed"}
        values: 0x4 1x9 0x20
      - series: memleak_heap_growth_bytes_per_second{instance="a", pid="8", comm="mixed"}
        values: 4096x35
    alert_rule_test:
      - { alertname: MemleakTypeLeaking, eval_time: 4m }
      - { alertname: MemleakHeapLeaking, eval_time: 4m }
      - alertname: MemleakTypeLeaking
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, pid: "7", comm: server, type: Session }
            exp_annotations:
              summary: server leaks Session
              description: PID 7 on a leaks up to 2kiB a second. Run `memleak report 7` there.
      - alertname: MemleakHeapLeaking
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, pid: "8", comm: mixed }
            exp_annotations:
              summary: mixed leaks blocks of many types
              description: PID 8 on a leaks up to 4kiB a second. Run `memleak report 8` there.
      - { alertname: MemleakTypeLeaking, eval_time: 21m }
      - { alertname: MemleakHeapLeaking, eval_time: 21m }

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

  - name: a limit that is hours away alerts, and one that is days away does not
    interval: 1m
    input_series:
      - series: memleak_time_to_limit_seconds{instance="a", pid="7", comm="server"}
        values: 7800-60x20
      - series: memleak_time_to_limit_seconds{instance="a", pid="8", comm="slow"}
        values: 400000-60x20
    alert_rule_test:
      - { alertname: MemleakLimitWithinHours, eval_time: 9m }
      - alertname: MemleakLimitWithinHours
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, pid: "7", comm: server }
            exp_annotations:
              summary: server is growing toward its memory limit
              description: At this rate PID 7 on a reaches it in 2h 0m 0s.

  - name: a service has one alert of each kind while its workers come and go, and they have none
    interval: 1m
    input_series:
      - series: memleak_service_finding_growth_bytes_per_second{instance="a", service="web", function="", type="Session"}
        values: 2048x2 stale
      - series: memleak_service_finding_growth_bytes_per_second{instance="a", service="web", function="accept", type="Session"}
        values: _x3 2048x20
      - series: memleak_service_time_to_limit_seconds{instance="a", service="web"}
        values: 7800-60x20
      - { series: 'memleak_pooled_info{instance="a", pid="7", service="web"}', values: 1x11 stale }
      - { series: 'memleak_pooled_info{instance="a", pid="8", service="web"}', values: _x11 1x10 }
      - { series: 'memleak_site_leaking{instance="a", pid="7"}', values: 1x11 stale }
      - { series: 'memleak_site_growth_bytes_per_second{instance="a", pid="7"}', values: 512x11 stale }
      - { series: 'memleak_time_to_limit_seconds{instance="a", pid="7"}', values: 60x11 stale }
    alert_rule_test:
      - { alertname: MemleakSiteLeaking, eval_time: 10m }
      - { alertname: MemleakSiteLeaking, eval_time: 14m }
      - { alertname: MemleakLimitWithinHours, eval_time: 11m }
      - alertname: MemleakServiceLeaking
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, service: web }
            exp_annotations:
              summary: The service web leaks
              description: Its processes on a leak up to 2kiB a second in one place. `memleak report` there names it.
      - alertname: MemleakServiceLimitWithinHours
        eval_time: 14m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, service: web }
            exp_annotations:
              summary: The service web is growing toward its memory limit
              description: At this rate its processes on a reach it in 1h 56m 0s.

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
