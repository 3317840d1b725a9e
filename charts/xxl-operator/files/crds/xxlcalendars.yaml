# Generated from crds/src by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: xxlcalendars.xxljob.dev
spec:
  group: xxljob.dev
  names:
    categories:
    - xxl
    kind: XxlCalendar
    plural: xxlcalendars
    shortNames:
    - xc
    singular: xxlcalendar
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .spec.validThrough
      name: Valid Through
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: "The days on which the jobs that name it may run: weekdays, less holidays, plus make-up working days."
        properties:
          spec:
            description: >-
              The working days. Dates are written like 2027-10-01, and are days in each job's
              own zone.
            properties:
              exclude:
                description: Holidays.
                items:
                  maxLength: 32
                  type: string
                maxItems: 5000
                type: array
              include:
                description: Make-up working days, whatever their weekday.
                items:
                  maxLength: 32
                  type: string
                maxItems: 5000
                type: array
              validThrough:
                description: >-
                  The last day that the lists cover. Later due times are Missed, because nobody
                  knows whether they are holidays.
                maxLength: 32
                nullable: true
                type: string
              weekdays:
                default:
                - Mon
                - Tue
                - Wed
                - Thu
                - Fri
                description: The usual working days.
                items:
                  enum:
                  - Mon
                  - Tue
                  - Wed
                  - Thu
                  - Fri
                  - Sat
                  - Sun
                  type: string
                maxItems: 7
                type: array
            type: object
          status:
            default:
              observedGeneration: -1
            description: Whether the calendar can be used.
            nullable: true
            properties:
              conditions:
                description: "Ready: its dates are valid and it has not expired. Expiring: validThrough is less than 30 days away."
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
            type: object
        required:
        - spec
        title: XxlCalendar
        type: object
    served: true
    storage: true
    subresources:
      status: {}
