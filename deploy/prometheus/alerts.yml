# SPDX-License-Identifier: BSD-2-Clause
# A counter that Prometheus first sees at 1 has no increase(). So a rule either goes by the time of
# the latest failure, or also fires on a counter that had not been seen for a day. Neither takes a
# missed scrape or a restarted collector for a failure. Route "info" to nobody's pager.
groups:
  - name: accelsnoop
    rules:
      - alert: MpiErrors
        expr: time() - last_over_time(accelsnoop_mpi_last_error_timestamp_seconds[10m]) < 600
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.function }} failed with {{ $labels.class }} on {{ $labels.instance }}"
          description: &report "On {{ $labels.instance }}, run: accelsnoop report --since 1h /var/log/accelsnoop/recording"
      - alert: MpiFatalError
        expr: |
          increase(accelsnoop_mpi_fatal_errors_total[10m]) > 0
          or (last_over_time(accelsnoop_mpi_fatal_errors_total[10m]) > 0
            unless last_over_time(accelsnoop_mpi_fatal_errors_total[1d] offset 10m))
        labels:
          severity: warning
        annotations:
          summary: "An MPI error ended a job on {{ $labels.instance }}"
          description: *report
      - alert: MpiAbort
        expr: |
          increase(accelsnoop_mpi_aborts_total[10m]) > 0
          or (last_over_time(accelsnoop_mpi_aborts_total[10m]) > 0
            unless last_over_time(accelsnoop_mpi_aborts_total[1d] offset 10m))
        labels:
          severity: warning
        annotations:
          summary: "A job called MPI_Abort on {{ $labels.instance }}"
          description: *report
      - alert: ProcessCrashed
        expr: |
          time() - last_over_time(accelsnoop_last_failure_timestamp_seconds{type="process.crash"}[10m]) < 600
        labels:
          severity: warning
        annotations:
          summary: "A process crashed on {{ $labels.instance }}"
          description: *report
      - alert: PythonException
        expr: |
          time() - last_over_time(accelsnoop_last_failure_timestamp_seconds{type="python.exception"}[10m]) < 600
        labels:
          severity: warning
        annotations:
          summary: "A Python program did not catch an exception on {{ $labels.instance }}"
          description: *report
      - alert: OutOfMemory
        expr: |
          increase(accelsnoop_oom_kills_total[10m]) > 0
          or (last_over_time(accelsnoop_oom_kills_total[10m]) > 0
            unless last_over_time(accelsnoop_oom_kills_total[1d] offset 10m))
        labels:
          severity: warning
        annotations:
          summary: "The kernel killed a process for memory on {{ $labels.instance }}"
          description: *report
      - alert: JobStalled
        expr: last_over_time(accelsnoop_stalled_jobs[2m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "A job makes no progress on {{ $labels.instance }}"
          description: "On each of its nodes, run: sudo accelsnoop stacks -a"
      - alert: GpuCodeLoadFailed
        expr: |
          increase(accelsnoop_hsa_failed_loads_total[10m]) > 0
          or (last_over_time(accelsnoop_hsa_failed_loads_total[10m]) > 0
            unless last_over_time(accelsnoop_hsa_failed_loads_total[1d] offset 10m))
        labels:
          severity: warning
        annotations:
          summary: "GPU code failed to load on {{ $labels.instance }}"
          description: *report
      - alert: GpuFault
        expr: |
          time() - last_over_time(accelsnoop_last_failure_timestamp_seconds{type="hsa.fault"}[10m]) < 600
        labels:
          severity: critical
        annotations:
          summary: "A GPU faulted on {{ $labels.instance }}"
          description: *report
      - alert: NpuException
        expr: |
          increase(accelsnoop_adump_exceptions_total[10m]) > 0
          or (last_over_time(accelsnoop_adump_exceptions_total[10m]) > 0
            unless last_over_time(accelsnoop_adump_exceptions_total[1d] offset 10m))
        labels:
          severity: critical
        annotations:
          summary: "A device exception reached adump on {{ $labels.instance }}"
          description: *report
      - alert: AccelsnoopLostEvents
        expr: |
          increase(accelsnoop_lost_events_total[10m]) > 0
          or (last_over_time(accelsnoop_lost_events_total[10m]) > 0
            unless last_over_time(accelsnoop_lost_events_total[1d] offset 10m))
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} lost events ({{ $labels.where }})"
          description: *report
      - alert: AccelsnoopMissingProbes
        expr: accelsnoop_missing_probes > 0
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.instance }} lacks {{ $labels.runtime }} probes; run accelsnoop check"
          description: "On {{ $labels.instance }}, run: sudo accelsnoop check"
      - alert: AccelsnoopDown
        expr: up{job="accelsnoop"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The collector on {{ $labels.instance }} does not answer"
          description: "On {{ $labels.instance }}, run: systemctl status accelsnoop"
