# Any image becomes an executor: the pod's label gets it a sidecar, which runs commands in that image.
apiVersion: xxljob.dev/v1alpha1
kind: XxlExecutor
metadata:
  name: hello
spec:
  sidecar:
    handlers:
      greet:
        exec:
          command: [sh, -c, 'echo "hello, $XXL_JOB_PARAMS, from $HOSTNAME"']
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hello
spec:
  replicas: 2
  selector:
    matchLabels: {app: hello}
  template:
    metadata:
      labels:
        app: hello
        xxljob.dev/executor: hello
    spec:
      containers:
        - name: app
          image: busybox:1.37
          # Stands in for your application.
          command: [sh, -c, "trap exit TERM; sleep 2147483647 & wait"]
---
apiVersion: xxljob.dev/v1alpha1
kind: XxlJob
metadata:
  name: hello
spec:
  executor: hello
  handler: greet
  params: world
  schedule:
    cron: "*/10 * * * * ?"
