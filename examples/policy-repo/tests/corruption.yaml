# The timeline starts on a Monday at noon, UTC.
apiVersion: kbheal.io/v1alpha1
kind: PolicyTest
metadata:
  name: corruption-is-rebuilt-at-night
spec:
  timeline:
    - crash: {instance: db-mysql-2, log: "InnoDB: Database page corruption on disk"}
    - at: 9h59m
      expect:
        db-mysql-2: {verdict: Held, policy: corruption, holds: [OutsideWindow]}
    - at: 10h
      expect:
        db-mysql-2: {verdict: Rebuilding}
