groups:
  - name: gctrace
    rules:
      - alert: DotnetLongPause
        expr: |
          sum without (generation) (increase(gctrace_gc_pause_seconds_count[5m]))
            > sum without (generation, le) (increase(gctrace_gc_pause_seconds_bucket{le=~"1(\\.0)?"}[5m]))
        labels:
          severity: warning
        annotations:
          summary: "A GC paused {{ $labels.process }} for over a second"
          description: "The agent on {{ $labels.instance }} has a capture of process {{ $labels.pid }}; `gctrace report` names the cause."
      - alert: DotnetStuckInPause
        expr: max_over_time(gctrace_gc_current_pause_seconds[5m]) > 5
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.process }} was stuck in a GC pause for {{ $value | humanizeDuration }}"
          description: "The agent on {{ $labels.instance }} captures process {{ $labels.pid }}, even if it is killed."
      - alert: DotnetMuchPaused
        expr: rate(gctrace_gc_pause_time_seconds_total[5m]) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.process }} is paused for GC {{ $value | humanizePercentage }} of the time"
          description: "`gctrace alloc -p {{ $labels.pid }}` on {{ $labels.instance }} shows who allocates."
      - alert: DotnetPausesStarved
        expr: rate(gctrace_gc_pause_cause_seconds_total{cause=~"cpu-quota|cpu-contention|memory-pressure"}[5m]) > 0.02
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The pauses of {{ $labels.process }} are long because of {{ $labels.cause }}"
          description: "Raise its limit, or move it. Tuning the GC will not help."
      - alert: DotnetNearMemoryLimit
        expr: sum without (use) (gctrace_container_memory_bytes{use!="page_cache"}) / gctrace_memory_limit_bytes > 0.9
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The container of {{ $labels.process }} holds {{ $value | humanizePercentage }} of its memory limit"
          description: "`gctrace memory -p {{ $labels.pid }}` on {{ $labels.instance }} shows where it is."
      - alert: DotnetMemoryPartGrows
        expr: |
          deriv(gctrace_memory_resident_bytes{part!~"gc_free|images"}[1h]) * 4 * 3600
            > ignoring (part) group_left
          gctrace_memory_limit_bytes - sum without (use) (gctrace_container_memory_bytes{use!="page_cache"})
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.part }} of {{ $labels.process }} grows, and will fill its container within four hours"
          description: "`gctrace memory -p {{ $labels.pid }} --duration 1m` on {{ $labels.instance }} says what to look for."
      - alert: DotnetNearMappingLimit
        expr: gctrace_memory_mappings / gctrace_memory_max_mappings > 0.8
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.process }} has {{ $value | humanizePercentage }} of the mappings that the kernel allows"
          description: "Raise vm.max_map_count on {{ $labels.instance }}."
      - alert: DotnetOutOfMemoryException
        expr: increase(gctrace_gc_out_of_memory_exceptions_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "The heap of {{ $labels.process }} met the GC's hard limit"
          description: "`gctrace memory` on the agent's newest capture with -oom- in its name shows what had grown."
      - alert: DotnetOutOfMemoryKill
        expr: increase(gctrace_agent_oom_kills_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "The kernel killed a .NET process on {{ $labels.instance }} for want of memory"
          description: "`gctrace memory` on the agent's newest capture with -oom- in its name shows which part had grown."
      - alert: GctraceLosesEvents
        expr: increase(gctrace_agent_events_lost_total[10m]) > 0
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "The agent on {{ $labels.instance }} loses events"
          description: "gctrace_events_lost_total says whose. Give the agent more CPU, or a larger --ring-size."
      - alert: GctraceCannotTrace
        expr: gctrace_agent_processes{state="untraceable"} > 0
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "{{ $value }} .NET processes on {{ $labels.instance }} cannot be traced"
          description: "The agent's log and `gctrace ps` say why."
      - alert: GctraceEventsDisabled
        expr: gctrace_agent_processes{state="disabled"} > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The GC events of {{ $value }} .NET processes on {{ $labels.instance }} are turned off"
          description: "Their GCs are neither counted nor recorded until `gctrace enable runtime:gc`."
      - alert: GctraceCannotWriteCaptures
        expr: increase(gctrace_agent_captures_total{outcome="failed"}[30m]) > 0
        labels:
          severity: info
        annotations:
          summary: "The agent on {{ $labels.instance }} could not write a capture"
          description: "Its log says why."
