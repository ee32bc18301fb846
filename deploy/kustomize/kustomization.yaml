# kbheal as the chart installs it by default: it only observes. Apply ../crds.yaml first. The CRDs are no part of
# this base, so that deleting or pruning it cannot delete the Incidents.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kbheal
resources:
  - namespace.yaml
  - rendered.yaml
