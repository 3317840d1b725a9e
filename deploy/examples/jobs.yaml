apiVersion: xxljob.dev/v1alpha1
kind: XxlJob
metadata:
  name: tick
spec:
  executor: orders
  handler: tick
  description: Runs once each second
  schedule:
    cron: "* * * * * ?"
---
apiVersion: xxljob.dev/v1alpha1
kind: XxlJob
metadata:
  name: settle
spec:
  executor: orders
  handler: settle
  params: currency=CNY
  description: 每日结算
  owner: payments
  schedule:
    cron: "0 0 2 * * ?"
    calendar: workdays
  route: ShardingBroadcast
  shards: 4
  timeout: 30m
  retry:
    limit: 3
  children:
    - name: report
---
apiVersion: xxljob.dev/v1alpha1
kind: XxlJob
metadata:
  name: report
spec:
  executor: orders
  handler: tick
  description: Starts when every shard of settle has succeeded
---
apiVersion: xxljob.dev/v1alpha1
kind: XxlJob
metadata:
  name: reconcile
spec:
  executor: orders
  handler: reconcile
  description: Fails, and alerts, until its params are "lenient"
  owner: payments
  schedule:
    fixedRate: 10s
  retry:
    limit: 1
    backoff: 1s
  alert:
    channels: [ops]
