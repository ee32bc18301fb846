# When the operator's run of a MongoDB shard's postProvision fails, or is not done after 15 minutes, take it over.
# The script checks before it acts, so an attempt whose outcome is unknown may be repeated.
apiVersion: kbheal.io/v1alpha1
kind: PostProvisionPolicy
metadata:
  name: mongodb-shards
spec:
  mode: Enforce
  match:
    componentDefs: ["mongo*shard*"]
  triggers: [OperatorFailure]
  stalledAfter: 15m
  repeatable: true
  retry:
    maxAttempts: 5
    backoff: 1m
