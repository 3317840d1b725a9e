# Generated from crds/src by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: xxlpools.xxljob.dev
spec:
  group: xxljob.dev
  names:
    categories:
    - xxl
    kind: XxlPool
    plural: xxlpools
    shortNames:
    - xp
    singular: xxlpool
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .spec.limit
      name: Limit
      type: integer
    - jsonPath: .status.running
      name: Running
      type: integer
    - jsonPath: .status.waiting
      name: Waiting
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A limit on runs at once that several jobs share, such as what one database can
          take.
        properties:
          spec:
            description: The limit.
            properties:
              limit:
                description: >-
                  Runs at once, over all its jobs. Free slots go round the waiting jobs in turn.
                  0 holds them all.
                format: int32
                minimum: 0.0
                type: integer
            required:
            - limit
            type: object
          status:
            default:
              observedGeneration: -1
            description: How full the pool is. On busy clusters it lags behind the runs themselves.
            nullable: true
            properties:
              conditions:
                description: "Ready: its limit is in force."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                nullable: true
                type: integer
              running:
                description: Slots that are taken.
                format: int32
                nullable: true
                type: integer
              waiting:
                description: Runs that lack nothing but a slot.
                format: int32
                nullable: true
                type: integer
            type: object
        required:
        - spec
        title: XxlPool
        type: object
    served: true
    storage: true
    subresources:
      status: {}
