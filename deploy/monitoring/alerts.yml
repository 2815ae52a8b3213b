# Prometheus alert rules, for a scrape job named ltod.
groups:
  - name: ltod
    rules:
      - alert: LtodAuditFailed
        expr: ltod_audits_total{result="different"} > 0
        labels: { severity: critical }
        annotations:
          summary: The cache gave other bytes than a link from scratch.
          description: Find AUDIT FAILED in the log, clear that namespace, and restart the server.
      - alert: LtodDown
        expr: up{job="ltod"} == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The link server does not answer, so developers link on their own machines.
      - alert: LtodDiskFull
        expr: increase(ltod_refusals_total{cause="disk_full"}[15m]) > 0
        labels: { severity: critical }
        annotations:
          summary: Links fail for lack of disk. Lower --max-cache-size, or add space.
      - alert: LtodOverloaded
        expr: increase(ltod_refusals_total{cause="overload"}[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: Links are turned away because the queue is full.
      - alert: LtodQueueIsLong
        expr: ltod_links_queued > 2 * ltod_cores
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Links have been waiting for a quarter of an hour. Add cores or a farm.
      - alert: LtodInternalFailures
        expr: increase(ltod_refusals_total{cause="internal"}[1h]) > 3
        labels: { severity: warning }
        annotations:
          summary: Workers crash, or the server fails. Its log has the reasons.
      - alert: LtodRefusesSoundLinks
        expr: increase(ltod_handovers_total{cause="fault"}[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: A developer's own linker has linked what ltod refused.
      - alert: LtodCacheIsTooSmall
        expr: increase(ltod_evicted_bytes_total[6h]) > ltod_store_limit_bytes
        labels: { severity: warning }
        annotations:
          summary: The whole cache turns over within six hours. Raise --max-cache-size.
      - alert: LtodReloadFailed
        expr: increase(ltod_reloads_total{result="failed"}[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: New tokens or certificates could not be read, so the old ones are still in force.
