# Generated from crds/src by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: xxlclaims.xxljob.dev
spec:
  group: xxljob.dev
  names:
    kind: XxlClaim
    plural: xxlclaims
    singular: xxlclaim
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.installation
      name: Installation
      type: string
    - jsonPath: .spec.released
      name: Released
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Names the one installation of the operator that runs this namespace's jobs. The
          first to see a job there creates it.
        properties:
          spec:
            description: Whose the namespace is.
            properties:
              firingAfter:
                description: "For a namespace that was another's before: nothing fires until this time, by which that one has stopped."
                format: date-time
                nullable: true
                type: string
              installation:
                description: The namespace of that installation's Lease.
                maxLength: 63
                minLength: 1
                type: string
              released:
                default: false
                description: Set this to stop that installation, and let another take the namespace.
                type: boolean
            required:
            - installation
            type: object
            x-kubernetes-validations:
            - message: "set released: true, and another installation takes the namespace"
              rule: self.installation == oldSelf.installation || oldSelf.released
            - message: >-
                a release cannot be undone; delete the XxlClaim to let the same installation
                take it again
              rule: self.released || !oldSelf.released || self.installation != oldSelf.installation
        required:
        - spec
        title: XxlClaim
        type: object
    served: true
    storage: true
