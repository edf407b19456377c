# Engine defaults. A temporal.yaml in STEPFLOW_HOME overrides this file key by key.

# host:port of an existing Temporal cluster. With none, stepflow runs the embedded server below.
address: null
namespace: default
# With an address, hands runs to the `stepflow worker` processes that name the same queue. See docs/fleet.md.
task_queue: null
# A workflow continues as new once its history has this many events. Temporal allows 51,200.
history_limit: 20000

embedded:
  # Path of the `temporal` program. With none, it is found on PATH or installed.
  binary: null
  version: 1.7.0
  # A mirror to download it from, in place of Temporal's releases on GitHub. It is asked for
  # <url>/v<version>?platform=<os>&arch=<cpu>, and for <url>/v<version>/checksums.txt.
  download_url: null
  # A free port is used in place of one that is taken.
  port: 7233
  ui_port: 8233
  # The server and the host stop once no run has had a worker for this long.
  idle_minutes: 10
  # How long Temporal keeps a finished run's history. The run's own records are kept regardless.
  retention_days: 30
  sqlite_pragmas:
    journal_mode: WAL
    synchronous: FULL
  dynamic_config:
    system.enableActivityEagerExecution: true
    matching.numTaskqueueReadPartitions: 1
    matching.numTaskqueueWritePartitions: 1
    history.maximumBufferedEventsBatch: 10000
