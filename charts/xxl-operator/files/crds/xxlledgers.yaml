# Generated from crds/src by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: xxlledgers.xxljob.dev
spec:
  group: xxljob.dev
  names:
    categories:
    - xxl
    kind: XxlLedger
    plural: xxlledgers
    shortNames:
    - xl
    singular: xxlledger
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.holder
      name: Holder
      type: string
    - jsonPath: .spec.term
      name: Term
      type: integer
    - jsonPath: .spec.sequence
      name: Sequence
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          The operator's own record of planned times and open runs, which keeps a run
          from starting twice. Do not edit it.
        properties:
          spec:
            description: The latest commit.
            properties:
              format:
                description: The version of the payload's encoding.
                format: int32
                type: integer
              holder:
                description: The replica that wrote it.
                type: string
              payload:
                description: Opaque, in Base64.
                type: string
              sequence:
                description: Rises with each commit of that leader.
                format: int64
                type: integer
              term:
                description: Rises with each leader.
                format: int64
                type: integer
            required:
            - format
            - holder
            - payload
            - sequence
            - term
            type: object
        required:
        - spec
        title: XxlLedger
        type: object
    served: true
    storage: true
