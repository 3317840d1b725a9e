# Health checks for Argo CD, as a patch for its settings:
#   kubectl -n argocd patch configmap argocd-cm --type merge --patch-file deploy/argocd/health.yaml
data:
  # Health says whether the object works as written, so a failed run or a suspension never holds up a sync.
  resource.customizations.health.xxljob.dev_XxlJob: &ready-or-stalled |
    if obj.status == nil or obj.status.observedGeneration ~= obj.metadata.generation then
      return { status = "Progressing", message = "Waiting for xxl-operator" }
    end
    local health = { status = "Progressing", message = "Waiting for xxl-operator" }
    for _, condition in ipairs(obj.status.conditions or {}) do
      if condition.type == "Stalled" and condition.status == "True" then
        return { status = "Degraded", message = condition.message }
      elseif condition.type == "Ready" then
        health = { status = condition.status == "True" and "Healthy" or "Progressing", message = condition.message }
      end
    end
    return health

  resource.customizations.health.xxljob.dev_XxlExecutor: *ready-or-stalled
  resource.customizations.health.xxljob.dev_XxlWorkflow: *ready-or-stalled
  resource.customizations.health.xxljob.dev_XxlPool: *ready-or-stalled

  # An invalid or expired calendar does not recover by itself.
  resource.customizations.health.xxljob.dev_XxlCalendar: |
    if obj.status ~= nil and obj.status.observedGeneration == obj.metadata.generation then
      for _, condition in ipairs(obj.status.conditions or {}) do
        if condition.type == "Ready" then
          return { status = condition.status == "True" and "Healthy" or "Degraded", message = condition.message }
        end
      end
    end
    return { status = "Progressing", message = "Waiting for xxl-operator" }

  # Like a Job: later sync waves wait for its result.
  resource.customizations.health.xxljob.dev_XxlTrigger: &complete-or-failed |
    local status = obj.status or {}
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Complete" and condition.status == "True" then
        return { status = "Healthy", message = condition.message }
      elseif condition.type == "Failed" and condition.status == "True" then
        return { status = "Degraded", message = condition.message }
      end
    end
    return { status = "Progressing", message = status.phase or "Waiting for xxl-operator" }

  resource.customizations.health.xxljob.dev_XxlWorkflowRun: *complete-or-failed
