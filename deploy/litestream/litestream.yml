# Continuous replication to S3-compatible storage, with Litestream 0.5. Besides the variables
# below, it reads LITESTREAM_ACCESS_KEY_ID and LITESTREAM_SECRET_ACCESS_KEY.
snapshot:
  interval: 24h
  # An erased customer stays in the replica for this long.
  retention: 72h

dbs:
  - path: ${WECOM_EDGE_DB}
    replica:
      type: s3
      endpoint: ${REPLICA_ENDPOINT}
      region: ${REPLICA_REGION}
      bucket: ${REPLICA_BUCKET}
      path: wecom-edge
      # Alibaba OSS and Tencent COS need false.
      force-path-style: true
      sync-interval: 1s
