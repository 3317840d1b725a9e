# A Spring application with the stock XXL-JOB executor, unchanged, behind a sidecar. Injection sets its XXL_JOB_*
# variables for the admin address, port and token. It gains exactly-once starts, draining and kept logs.
apiVersion: xxljob.dev/v1alpha1
kind: XxlExecutor
metadata:
  name: orders
spec:
  timeZone: Asia/Shanghai
  sidecar:
    upstream: http://127.0.0.1:9998
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
spec:
  replicas: 2
  selector:
    matchLabels: {app: orders}
  template:
    metadata:
      labels:
        app: orders
        xxljob.dev/executor: orders
    spec:
      # A rollout fails no run that fits in this.
      terminationGracePeriodSeconds: 300
      containers:
        - name: app
          image: registry.example.com/orders:1.0 # Your own.
---
apiVersion: xxljob.dev/v1alpha1
kind: XxlJob
metadata:
  name: settle
spec:
  executor: orders
  handler: settle # The name in @XxlJob("settle").
  schedule:
    cron: "0 0 2 * * ?"
  timeout: 4m
  retry: {limit: 2}
