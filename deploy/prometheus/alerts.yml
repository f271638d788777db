groups:
  - name: memleak
    rules:
      # The verdict already rests on many intervals. Looking back keeps the alert up while a
      # restarted daemon reaches it again.
      - alert: MemleakSiteLeaking
        expr: |
          max_over_time(memleak_site_growth_bytes_per_second[5m])
            and max_over_time(memleak_site_leaking[5m]) == 1
            unless on (instance, pid) max_over_time(memleak_pooled_info[5m])
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.comm }} leaks in {{ $labels.function }}"
          description: >-
            PID {{ $labels.pid }} on {{ $labels.instance }} leaks up to {{ $value | humanize1024 }}B
            a second. Run `memleak report {{ $labels.pid }}` there.

      - alert: MemleakTypeLeaking
        expr: |
          max_over_time(memleak_type_growth_bytes_per_second[5m])
            and max_over_time(memleak_type_leaking[5m]) == 1
            unless on (instance, pid) max_over_time(memleak_pooled_info[5m])
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.comm }} leaks {{ $labels.type }}"
          description: >-
            PID {{ $labels.pid }} on {{ $labels.instance }} leaks up to {{ $value | humanize1024 }}B
            a second. Run `memleak report {{ $labels.pid }}` there.

      # Blocks of many sizes can leak together, with no one type to show it.
      - alert: MemleakHeapLeaking
        expr: |
          max_over_time(memleak_heap_growth_bytes_per_second[5m])
            and max_over_time(memleak_heap_leaking[5m]) == 1
            unless ignoring (type) max_over_time(memleak_type_leaking[5m]) == 1
            unless on (instance, pid) max_over_time(memleak_pooled_info[5m])
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.comm }} leaks blocks of many types"
          description: >-
            PID {{ $labels.pid }} on {{ $labels.instance }} leaks up to {{ $value | humanize1024 }}B
            a second. Run `memleak report {{ $labels.pid }}` there.

      # It names no process, so it stays up as workers come and go. The alerts above leave those to it.
      - alert: MemleakServiceLeaking
        expr: |
          max by (instance, job, service) (
            max_over_time(memleak_service_finding_growth_bytes_per_second[5m]))
        labels:
          severity: warning
        annotations:
          summary: "The service {{ $labels.service }} leaks"
          description: >-
            Its processes on {{ $labels.instance }} leak up to {{ $value | humanize1024 }}B a second
            in one place. `memleak report` there names it.

      - alert: MemleakAllocatorKeepsMemory
        expr: |
          memleak_heap_bytes{state="free_resident"} > 256 * 1024 * 1024
            and ignoring (state, cause) memleak_cause_info{cause="allocator"}
        for: 30m
        labels:
          severity: info
        annotations:
          summary: "The allocator of {{ $labels.comm }} keeps memory that is free"
          description: >-
            PID {{ $labels.pid }} on {{ $labels.instance }} has {{ $value | humanize1024 }}B that is
            freed, but resident. `memleak report {{ $labels.pid }}` there gives the remedy.

      - alert: MemleakLimitWithinHours
        expr: |
          memleak_time_to_limit_seconds < 4 * 3600
            unless on (instance, pid)
              (memleak_pooled_info and on (instance, service) memleak_service_time_to_limit_seconds)
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.comm }} is growing toward its memory limit"
          description: >-
            At this rate PID {{ $labels.pid }} on {{ $labels.instance }} reaches it in
            {{ $value | humanizeDuration }}.

      - alert: MemleakServiceLimitWithinHours
        expr: |
          memleak_service_time_to_limit_seconds < 4 * 3600
            and on (instance, service) memleak_pooled_info
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "The service {{ $labels.service }} is growing toward its memory limit"
          description: >-
            At this rate its processes on {{ $labels.instance }} reach it in
            {{ $value | humanizeDuration }}.

      - alert: MemleakEventsLost
        expr: rate(memleak_lost_events_total[5m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "memleak is losing events of {{ $labels.comm }}"
          description: >-
            The figures for PID {{ $labels.pid }} on {{ $labels.instance }} are incomplete
            ({{ $labels.reason }}). Trace it with an overhead budget or a longer sample interval.

      - alert: MemleakCannotSave
        expr: memleak_state_writable == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "memleak cannot save reports on {{ $labels.instance }}"
          description: Tracing goes on. `memleak list` there gives the cause.

      - alert: MemleakDown
        expr: up{job="memleak"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "memleak does not answer on {{ $labels.instance }}"
          description: No leak there will be noticed until it does.
