# Tells kustomize that this annotation names an image.
images:
  - kind: Deployment
    path: spec/template/metadata/annotations/xxljob.dev\/sidecar-image
