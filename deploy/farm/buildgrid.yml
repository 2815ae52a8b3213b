# BuildGrid for `make farm` and for Compose. Its timers are short, since a link waits for them.
server:
  - !channel
    address: !expand-vars ${BUILDGRID_ADDRESS}
    insecure-mode: true

authorization:
  method: none

connections:
  - !sql-connection &database
    connection-string: !expand-vars ${BUILDGRID_DATABASE}
    pool-size: 10

storages:
  - !disk-storage &blobs
    path: !expand-path ${BUILDGRID_BLOBS}

schedulers:
  - !sql-scheduler &scheduler
    sql: *database
    storage: *blobs
    poll-interval: 0.02
    bot-poll-interval: 0.02
    # A lost worker's action goes to another after this many seconds.
    bot-session-keepalive-timeout: 10
    session-expiry-timer-interval: 1
    assigners:
      - !priority-age-assigner
        interval: 0.02
        failure-backoff: 0.02
        jitter-factor: 0

instances:
  - name: ""
    services:
      - !execution
        scheduler: *scheduler
      - !cas
        storage: *blobs
      - !bytestream
        storage: *blobs

# Each action in flight holds a thread.
thread-pool-size: 100
