# Lets each policy act in its own mode, with the rights that the base's policies need for that.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: kbheal}
    patch: |
      - {op: test, path: /spec/template/spec/containers/0/args/1, value: --observe-only}
      - {op: remove, path: /spec/template/spec/containers/0/args/1}
  - path: rendered.yaml
