apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kbheal
configMapGenerator:
  - name: kbheal-policies
    files:
      - policies/corruption.yaml
      - policies/limits.yaml
      - policies/node-loss.yaml
generatorOptions:
  # Under a fixed name, the mounted files change in place and kbheal reloads them without a restart.
  disableNameSuffixHash: true
