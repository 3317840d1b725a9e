# The sidecar without the webhook. The pod has no xxljob.dev/executor label, so it can be created while the operator is down.
apiVersion: xxljob.dev/v1alpha1
kind: XxlExecutor
metadata:
  name: reports
spec:
  selector:
    matchLabels: {app: reports}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reports
spec:
  replicas: 2
  selector:
    matchLabels: {app: reports}
  template:
    metadata:
      labels: {app: reports}
    spec:
      # A Service named xxl-… would add XXL_… variables, which the sidecar reads as flags.
      enableServiceLinks: false
      # 8 s more than --drain-seconds.
      terminationGracePeriodSeconds: 908
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: xxl
          emptyDir: {}
        # The operator generates this Secret. As a file, the token can rotate without a restart.
        - name: xxl-token
          secret: {secretName: reports-xxl-token}
      initContainers:
        - name: xxl-install
          image: xxl-operator:0.1.0 # The operator's image.
          command: [/usr/local/bin/xxl-sidecar, install, /xxl/xxl-sidecar]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: xxl, mountPath: /xxl}
        - name: xxl-sidecar
          image: busybox:1.37 # The application's image, so that its commands are there.
          restartPolicy: Always
          command: [/xxl/xxl-sidecar]
          args:
            - --admin=http://xxl-operator.xxl-system.svc:8080
            - --app=reports
            - --data-dir=/xxl/data
            - --token-file=/xxl-token/token
            - --drain-seconds=900
          env:
            - name: XXL_HANDLERS_INLINE
              value: |
                handlers:
                  report: {exec: {command: [date]}}
          ports:
            - {name: xxl, containerPort: 9999}
          readinessProbe:
            httpGet: {path: /readyz, port: xxl}
            periodSeconds: 2
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: xxl, mountPath: /xxl}
            - {name: xxl-token, mountPath: /xxl-token, readOnly: true}
      containers:
        - name: app
          image: busybox:1.37
          command: [sh, -c, "trap exit TERM; sleep 2147483647 & wait"]
          lifecycle:
            # Kubernetes stops the application before its sidecars; this keeps it up until open runs have ended.
            preStop:
              exec:
                command: [/xxl/xxl-sidecar, drain, --data-dir, /xxl/data]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: xxl, mountPath: /xxl}
---
apiVersion: xxljob.dev/v1alpha1
kind: XxlJob
metadata:
  name: report
spec:
  executor: reports
  handler: report
  schedule:
    fixedRate: 10s
