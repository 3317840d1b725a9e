# A group of executors. `make demo` starts two sidecars with these handlers, and they register themselves.
# On a cluster, see pods/injected.yaml.
apiVersion: xxljob.dev/v1alpha1
kind: XxlExecutor
metadata:
  name: orders
spec:
  registry: {}
  timeZone: Asia/Shanghai
  sidecar:
    handlers:
      tick:
        exec:
          command: [sh, -c, 'echo "tick for $XXL_SCHEDULED_TIME"']
      settle:
        exec:
          command:
            - sh
            - -c
            - |
              for step in 1 2 3; do
                echo "shard $XXL_SHARD_INDEX of $XXL_SHARD_TOTAL: step $step ($XXL_JOB_PARAMS)"
                sleep 1
              done
      reconcile:
        exec:
          command:
            - sh
            - -c
            - |
              echo "reading the statement of $XXL_SCHEDULED_TIME"
              [ "$XXL_JOB_PARAMS" = lenient ] || { echo "account 4711 is off by 0.01"; exit 3; }
      list-banks:
        exec:
          command: [sh, -c, 'echo ''["icbc", "cmb", "boc"]'' >"$XXL_OUTPUT"']
      load-statement:
        exec:
          command:
            - sh
            - -c
            - |
              echo "loading the statement of $XXL_JOB_PARAMS"
              sleep 1
              echo 120 >"$XXL_OUTPUT"
      fetch-rates:
        exec:
          command: [sh, -c, 'echo ''{"usd": 7.1}'' >"$XXL_OUTPUT"']
      announce:
        exec:
          command: [sh, -c, 'echo "$XXL_JOB_PARAMS"']
