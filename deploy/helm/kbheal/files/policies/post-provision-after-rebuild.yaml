# KubeBlocks never runs postProvision a second time. When no replica survived, whatever the action had set up may
# have gone with the disk, so run it again, unless the engine's recipe knows that a second run fails or does harm.
apiVersion: kbheal.io/v1alpha1
kind: PostProvisionPolicy
metadata:
  name: post-provision-after-rebuild
spec:
  mode: Enforce
  triggers: [Rebuild]
  when: >-
    !rebuild.peerSurvived && !recipe.postProvisionUnsafe
