# For `dagster dev` in this checkout. `mmm run` and `mmm ui` write the same settings to DIR/.mmm/dagster/.
telemetry:
  enabled: false
nux:
  enabled: false
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
run_monitoring:
  enabled: true
  max_runtime_seconds: 21600
run_retries:
  enabled: true
  max_retries: 0 # The job asks for one retry of a run whose process died.
retention:
  sensor:
    purge_after_days:
      skipped: 1
