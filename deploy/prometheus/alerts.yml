groups:
  - name: memleak
    rules:
      # Each of these has one series for a process (pid, comm) or for a service's workers (service).
      # Looking back keeps an alert up while a restarted daemon reaches its verdict again.
      - record: memleak:leak_growth:max
        expr: max_over_time(memleak_leak_growth_bytes_per_second[5m])
      - record: memleak:leak_lost:max
        expr: max_over_time(memleak_leak_lost_bytes[5m])
      - record: memleak:time_to_limit:last
        expr: |
          (last_over_time(memleak_time_to_limit_seconds[5m])
            unless on (instance, pid) (last_over_time(memleak_pooled_info[5m])
              and on (instance, service) last_over_time(memleak_service_time_to_limit_seconds[5m])))
          or (last_over_time(memleak_service_time_to_limit_seconds[5m])
            and on (instance, service) last_over_time(memleak_pooled_info[5m]))
      # When each began, in Unix minutes. Unlike `for`, this lets a lesser alert take over at once.
      - record: memleak:leak_growth:since
        expr: |
          (memleak:leak_growth:since and memleak:leak_growth:max)
            or memleak:leak_growth:max * 0 + time() / 60
      - record: memleak:time_to_limit:since
        expr: |
          (memleak:time_to_limit:since and memleak:time_to_limit:last)
            or memleak:time_to_limit:last * 0 + time() / 60

      # One leak raises only the gravest of the next three, so their order matters. A cache that fills
      # looks like a leak, but its blocks are never lost, and it seldom fills for an hour.
      - alert: MemleakLimitWithinHours
        expr: |
          memleak:time_to_limit:last < 4 * 3600
            and (memleak:time_to_limit:last < 3600
              or time() / 60 - memleak:time_to_limit:since >= 50
              or memleak:leak_lost:max > 0)
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ or $labels.comm $labels.service }} reaches its memory limit in
            {{ $value | humanizeDuration }}
          description: &finding >-
            {{- $who := printf "{instance=%q, pid=%q, comm=%q, service=%q}"
              $labels.instance $labels.pid $labels.comm $labels.service }}
            {{- $leaks := printf "memleak_finding_growth_bytes_per_second%s" $who }}
            {{- with $labels.pid }}PID {{ . }}{{ else }}The service {{ $labels.service }}{{ end }}
            on {{ $labels.instance }}
            {{ range printf "sort_desc(topk(3, %s or on () topk(1, last_over_time(%s[5m]))))"
              $leaks $leaks | query -}}
            gains {{ .Value | humanize1024 }}B a second
            {{- with .Labels.type }} of {{ . }}{{ end }}
            {{- with .Labels.function }} from {{ . }}{{ end }}
            {{- with .Labels.location }} ({{ . }}){{ end }}
            {{- with .Labels.holder }}, held by {{ . }}{{ end }};
            {{ else -}}
            keeps growing, and no leak is named yet;
            {{ end -}}
            {{ with printf "memleak:time_to_limit:last%s" $who | query -}}
            its limit is about {{ . | first | value | humanizeDuration }} away.
            {{- else -}}
            the time to its limit is not known.
            {{- end }}
            Run `memleak {{ if printf "last_over_time(%s[5m])" $leaks | query }}report
            {{- with $labels.pid }} {{ . }}{{ end }}{{ else }}list{{ end }}` there.

      - alert: MemleakLeaking
        expr: |
          memleak:leak_growth:max
            and time() / 60 - memleak:leak_growth:since >= 15
            and (memleak:leak_lost:max > 0 or time() / 60 - memleak:leak_growth:since >= 65)
            and last_over_time(memleak:time_to_limit:last[60m]) < 7 * 86400
            unless on (instance, pid, service)
              ALERTS{alertname="MemleakLimitWithinHours", alertstate="firing"}
        labels:
          severity: warning
        annotations:
          summary: "{{ or $labels.comm $labels.service }} leaks, and reaches its limit within a week"
          description: *finding

      - alert: MemleakGrowing
        expr: |
          memleak:leak_growth:max
            and time() / 60 - memleak:leak_growth:since >= 10
            unless on (instance, pid, service)
              ALERTS{alertname=~"MemleakLimitWithinHours|MemleakLeaking", alertstate="firing"}
        labels:
          severity: info
        annotations:
          summary: "{{ or $labels.comm $labels.service }} keeps growing"
          description: *finding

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
