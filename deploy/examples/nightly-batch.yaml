# The batch that docs/nightly-batch.md walks through. Its handlers are in executor.yaml.
apiVersion: xxljob.dev/v1alpha1
kind: XxlPool
metadata:
  name: ledger-db
spec:
  limit: 2
---
apiVersion: xxljob.dev/v1alpha1
kind: XxlJob
metadata:
  name: list-banks
spec:
  executor: orders
  handler: list-banks
---
apiVersion: xxljob.dev/v1alpha1
kind: XxlJob
metadata:
  name: load-statement
spec:
  executor: orders
  handler: load-statement
  pool: ledger-db
  timeout: 30m
---
apiVersion: xxljob.dev/v1alpha1
kind: XxlJob
metadata:
  name: fetch-rates
spec:
  executor: orders
  handler: fetch-rates
  retry:
    limit: 3
---
apiVersion: xxljob.dev/v1alpha1
kind: XxlJob
metadata:
  name: announce
spec:
  executor: orders
  handler: announce
---
apiVersion: xxljob.dev/v1alpha1
kind: XxlWorkflow
metadata:
  name: nightly
spec:
  description: Loads each bank's statement for the last working day, and closes the books
  owner: payments
  schedule: {cron: "0 0 2 * * ?", timeZone: Asia/Shanghai, calendar: workdays}
  deadline: 4h
  alert:
    channels: [ops]
  inputs:
    region: east
  steps:
    - name: banks
      job: list-banks
      paramsTemplate: "{{ inputs.region }}"
    - name: load
      job: load-statement
      after: [banks]
      forEach: steps.banks.json
      paramsTemplate: '{{ item }} {{ time | shift(workdays=-1) | strftime("%Y%m%d") }}'
    - name: rates
      job: fetch-rates
    - name: close
      job: announce
      after: [load, rates]
      paramsTemplate: "closed {{ steps.load.json | sum }} entries at {{ steps.rates.json.usd }}"
    - name: undo
      job: announce
      after: [close]
      runOn: Failure
      paramsTemplate: "the books of {{ date }} stay open"
