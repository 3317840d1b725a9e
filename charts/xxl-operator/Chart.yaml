apiVersion: v2
name: xxl-operator
description: XXL-JOB as a Kubernetes operator. Jobs are custom resources and executors are pods.
type: application
version: 0.1.0
appVersion: 0.1.0
# Native sidecars, the sleep hook and selectable fields are all on by default from here.
kubeVersion: ">=1.31.0-0"
keywords: [xxl-job, cron, scheduler, operator]
annotations:
  artifacthub.io/license: Apache-2.0
