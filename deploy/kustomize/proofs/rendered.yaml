# Rendered from the chart by deploy/render. Do not edit.
---
apiVersion: operations.kubeblocks.io/v1alpha1
kind: OpsDefinition
metadata:
  name: kbheal-mysql
  labels:
    app.kubernetes.io/name: kbheal
    app.kubernetes.io/instance: "kbheal"
spec:
  parametersSchema:
    openAPIV3Schema:
      type: object
      required: [INSTANCE]
      properties:
        INSTANCE:
          description: The name of the pod to judge.
          type: string
          pattern: ^[a-z0-9][-a-z0-9]*$
          maxLength: 63
        PEER:
          description: The name of the primary's pod. Without it the action connect fails.
          type: string
          pattern: ^[a-z0-9][-a-z0-9]*$
          maxLength: 63
  podInfoExtractors:
    - name: any
      podSelector: {multiPodSelectionPolicy: Any}
  actions:
    - name: connect
      failurePolicy: Fail
      parameters: [INSTANCE, PEER]
      exec:
        podInfoExtractorName: any
        containerName: "mysql"
        command:
          - bash
          - -c
          - |
            set -euo pipefail
            fail() {
              echo "$$1" >&2
              exit 1
            }
            host_of() {
              local cluster=$$1 component=$$2 instance=$$3 name
              for name in "$$@"; do
                [[ $$name =~ ^[a-z0-9][-a-z0-9]*$$ ]] || fail "An argument is not a Kubernetes name."
              done
              if [[ $$instance != "$$component"-* ]]; then
                local sharding=$${component%-*}
                [[ $$sharding == "$$cluster"-* && $$instance == "$$sharding"-*-* ]] || fail "The instance is not in $$component."
                name=$${instance#"$$sharding"-}
                component=$$sharding-$${name%%-*}
              fi
              echo "$$instance.$$component-headless"
            }
            action=$$1
            hopeless=0
            [[ $$action != recoverable ]] || trap 'exit $$hopeless' EXIT
            never() {
              hopeless=1
              fail "$$1"
            }
            host=$$(host_of "$$2" "$$3" "$$4")
            primary=$$(host_of "$$2" "$$3" "$$5")
            ask() {
              MYSQL_PWD=$${MYSQL_ROOT_PASSWORD:-} timeout 40 mysql --no-defaults --protocol=TCP --connect-timeout=10 \
                --user="$${MYSQL_ROOT_USER:-root}" --host="$$1" --port="$${SERVICE_PORT:-3306}" --batch --execute="$$2" \
                "$${3:---skip-column-names}"
            }
            gtids() {
              local set
              set=$$(ask "$$1" "SELECT REPLACE(@@global.gtid_$$2, CHAR(10), '')" | sed -E 's/#[0-9]+//g') &&
                [[ $$set =~ ^[-0-9a-z_:,]*$$ ]] && echo "$$set"
            }
            field() {
              sed -n -E "s/^ *($$1): //p" <<< "$$status"
            }
            own=$$(gtids "$$host" executed)
            status=$$(ask "$$host" "SHOW REPLICA STATUS" --vertical 2> /dev/null || ask "$$host" "SHOW SLAVE STATUS" --vertical)
            source=$$(field 'Source_UUID|Master_UUID')
            wanted=$$(gtids "$$primary" executed)
            [[ $$wanted ]] || fail "$$primary has no GTIDs to compare with."
            identity=$$(ask "$$primary" "SELECT @@server_uuid, @@read_only")
            read -r uuid read_only <<< "$$identity"
            [[ $$uuid =~ ^[-0-9a-f]+$$ ]] || fail "$$primary has no UUID."
            [[ $$read_only == 0 || $$source == "$$uuid" ]] || fail "$$primary is not the primary."
            [[ $$action != connect ]] || exit 0
            committing=$$(gtids "$$primary" owned)
            has_extra=$$(ask "$$primary" "SELECT WAIT_FOR_EXECUTED_GTID_SET(GTID_SUBTRACT('$$own', '$$committing'), 10)")
            [[ $$has_extra == 0 ]] || never "$$host has transactions that $$primary lacks."
            if [[ $$source == "$$uuid" && $$(field Last_IO_Error) == *"fatal error 1236"* ]]; then
              has_purged=$$(ask "$$primary" "SELECT GTID_SUBSET(@@global.gtid_purged, '$$own')")
              [[ $$has_purged == 1 ]] || never "$$primary has purged the binlog that $$host needs."
            fi
            [[ $$action != recoverable ]] || exit 0
            online=$$(ask "$$host" "SELECT COUNT(*) FROM performance_schema.replication_group_members
                                  WHERE MEMBER_STATE = 'ONLINE' AND MEMBER_ID IN (@@server_uuid, '$$uuid')")
            if [[ $$online != 2 ]]; then
              threads="receiver '$$(field '[A-Za-z]+_IO_Running')', applier '$$(field '[A-Za-z]+_SQL_Running')'"
              [[ $$threads == "receiver 'Yes', applier 'Yes'" ]] || fail "$$host is in no group with $$primary, and has $$threads."
              relays=$$(ask "$$primary" "SHOW REPLICAS" 2> /dev/null || ask "$$primary" "SHOW SLAVE HOSTS")
              [[ $$source && "$$uuid $$relays" == *"$$source"* ]] || fail "$$host follows another server than $$primary."
            fi
            [[ $$(ask "$$host" "SELECT WAIT_FOR_EXECUTED_GTID_SET('$$wanted', 30)") == 0 ]] ||
              fail "$$host lacks transactions that $$primary had 30 seconds ago."
            echo "$$host is in step."
          - kbheal-mysql
          - connect
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
    - name: recoverable
      failurePolicy: Fail
      parameters: [INSTANCE, PEER]
      exec:
        podInfoExtractorName: any
        containerName: "mysql"
        command:
          - bash
          - -c
          - |
            set -euo pipefail
            fail() {
              echo "$$1" >&2
              exit 1
            }
            host_of() {
              local cluster=$$1 component=$$2 instance=$$3 name
              for name in "$$@"; do
                [[ $$name =~ ^[a-z0-9][-a-z0-9]*$$ ]] || fail "An argument is not a Kubernetes name."
              done
              if [[ $$instance != "$$component"-* ]]; then
                local sharding=$${component%-*}
                [[ $$sharding == "$$cluster"-* && $$instance == "$$sharding"-*-* ]] || fail "The instance is not in $$component."
                name=$${instance#"$$sharding"-}
                component=$$sharding-$${name%%-*}
              fi
              echo "$$instance.$$component-headless"
            }
            action=$$1
            hopeless=0
            [[ $$action != recoverable ]] || trap 'exit $$hopeless' EXIT
            never() {
              hopeless=1
              fail "$$1"
            }
            host=$$(host_of "$$2" "$$3" "$$4")
            primary=$$(host_of "$$2" "$$3" "$$5")
            ask() {
              MYSQL_PWD=$${MYSQL_ROOT_PASSWORD:-} timeout 40 mysql --no-defaults --protocol=TCP --connect-timeout=10 \
                --user="$${MYSQL_ROOT_USER:-root}" --host="$$1" --port="$${SERVICE_PORT:-3306}" --batch --execute="$$2" \
                "$${3:---skip-column-names}"
            }
            gtids() {
              local set
              set=$$(ask "$$1" "SELECT REPLACE(@@global.gtid_$$2, CHAR(10), '')" | sed -E 's/#[0-9]+//g') &&
                [[ $$set =~ ^[-0-9a-z_:,]*$$ ]] && echo "$$set"
            }
            field() {
              sed -n -E "s/^ *($$1): //p" <<< "$$status"
            }
            own=$$(gtids "$$host" executed)
            status=$$(ask "$$host" "SHOW REPLICA STATUS" --vertical 2> /dev/null || ask "$$host" "SHOW SLAVE STATUS" --vertical)
            source=$$(field 'Source_UUID|Master_UUID')
            wanted=$$(gtids "$$primary" executed)
            [[ $$wanted ]] || fail "$$primary has no GTIDs to compare with."
            identity=$$(ask "$$primary" "SELECT @@server_uuid, @@read_only")
            read -r uuid read_only <<< "$$identity"
            [[ $$uuid =~ ^[-0-9a-f]+$$ ]] || fail "$$primary has no UUID."
            [[ $$read_only == 0 || $$source == "$$uuid" ]] || fail "$$primary is not the primary."
            [[ $$action != connect ]] || exit 0
            committing=$$(gtids "$$primary" owned)
            has_extra=$$(ask "$$primary" "SELECT WAIT_FOR_EXECUTED_GTID_SET(GTID_SUBTRACT('$$own', '$$committing'), 10)")
            [[ $$has_extra == 0 ]] || never "$$host has transactions that $$primary lacks."
            if [[ $$source == "$$uuid" && $$(field Last_IO_Error) == *"fatal error 1236"* ]]; then
              has_purged=$$(ask "$$primary" "SELECT GTID_SUBSET(@@global.gtid_purged, '$$own')")
              [[ $$has_purged == 1 ]] || never "$$primary has purged the binlog that $$host needs."
            fi
            [[ $$action != recoverable ]] || exit 0
            online=$$(ask "$$host" "SELECT COUNT(*) FROM performance_schema.replication_group_members
                                  WHERE MEMBER_STATE = 'ONLINE' AND MEMBER_ID IN (@@server_uuid, '$$uuid')")
            if [[ $$online != 2 ]]; then
              threads="receiver '$$(field '[A-Za-z]+_IO_Running')', applier '$$(field '[A-Za-z]+_SQL_Running')'"
              [[ $$threads == "receiver 'Yes', applier 'Yes'" ]] || fail "$$host is in no group with $$primary, and has $$threads."
              relays=$$(ask "$$primary" "SHOW REPLICAS" 2> /dev/null || ask "$$primary" "SHOW SLAVE HOSTS")
              [[ $$source && "$$uuid $$relays" == *"$$source"* ]] || fail "$$host follows another server than $$primary."
            fi
            [[ $$(ask "$$host" "SELECT WAIT_FOR_EXECUTED_GTID_SET('$$wanted', 30)") == 0 ]] ||
              fail "$$host lacks transactions that $$primary had 30 seconds ago."
            echo "$$host is in step."
          - kbheal-mysql
          - recoverable
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
    - name: replication
      failurePolicy: Fail
      parameters: [INSTANCE, PEER]
      exec:
        podInfoExtractorName: any
        containerName: "mysql"
        command:
          - bash
          - -c
          - |
            set -euo pipefail
            fail() {
              echo "$$1" >&2
              exit 1
            }
            host_of() {
              local cluster=$$1 component=$$2 instance=$$3 name
              for name in "$$@"; do
                [[ $$name =~ ^[a-z0-9][-a-z0-9]*$$ ]] || fail "An argument is not a Kubernetes name."
              done
              if [[ $$instance != "$$component"-* ]]; then
                local sharding=$${component%-*}
                [[ $$sharding == "$$cluster"-* && $$instance == "$$sharding"-*-* ]] || fail "The instance is not in $$component."
                name=$${instance#"$$sharding"-}
                component=$$sharding-$${name%%-*}
              fi
              echo "$$instance.$$component-headless"
            }
            action=$$1
            hopeless=0
            [[ $$action != recoverable ]] || trap 'exit $$hopeless' EXIT
            never() {
              hopeless=1
              fail "$$1"
            }
            host=$$(host_of "$$2" "$$3" "$$4")
            primary=$$(host_of "$$2" "$$3" "$$5")
            ask() {
              MYSQL_PWD=$${MYSQL_ROOT_PASSWORD:-} timeout 40 mysql --no-defaults --protocol=TCP --connect-timeout=10 \
                --user="$${MYSQL_ROOT_USER:-root}" --host="$$1" --port="$${SERVICE_PORT:-3306}" --batch --execute="$$2" \
                "$${3:---skip-column-names}"
            }
            gtids() {
              local set
              set=$$(ask "$$1" "SELECT REPLACE(@@global.gtid_$$2, CHAR(10), '')" | sed -E 's/#[0-9]+//g') &&
                [[ $$set =~ ^[-0-9a-z_:,]*$$ ]] && echo "$$set"
            }
            field() {
              sed -n -E "s/^ *($$1): //p" <<< "$$status"
            }
            own=$$(gtids "$$host" executed)
            status=$$(ask "$$host" "SHOW REPLICA STATUS" --vertical 2> /dev/null || ask "$$host" "SHOW SLAVE STATUS" --vertical)
            source=$$(field 'Source_UUID|Master_UUID')
            wanted=$$(gtids "$$primary" executed)
            [[ $$wanted ]] || fail "$$primary has no GTIDs to compare with."
            identity=$$(ask "$$primary" "SELECT @@server_uuid, @@read_only")
            read -r uuid read_only <<< "$$identity"
            [[ $$uuid =~ ^[-0-9a-f]+$$ ]] || fail "$$primary has no UUID."
            [[ $$read_only == 0 || $$source == "$$uuid" ]] || fail "$$primary is not the primary."
            [[ $$action != connect ]] || exit 0
            committing=$$(gtids "$$primary" owned)
            has_extra=$$(ask "$$primary" "SELECT WAIT_FOR_EXECUTED_GTID_SET(GTID_SUBTRACT('$$own', '$$committing'), 10)")
            [[ $$has_extra == 0 ]] || never "$$host has transactions that $$primary lacks."
            if [[ $$source == "$$uuid" && $$(field Last_IO_Error) == *"fatal error 1236"* ]]; then
              has_purged=$$(ask "$$primary" "SELECT GTID_SUBSET(@@global.gtid_purged, '$$own')")
              [[ $$has_purged == 1 ]] || never "$$primary has purged the binlog that $$host needs."
            fi
            [[ $$action != recoverable ]] || exit 0
            online=$$(ask "$$host" "SELECT COUNT(*) FROM performance_schema.replication_group_members
                                  WHERE MEMBER_STATE = 'ONLINE' AND MEMBER_ID IN (@@server_uuid, '$$uuid')")
            if [[ $$online != 2 ]]; then
              threads="receiver '$$(field '[A-Za-z]+_IO_Running')', applier '$$(field '[A-Za-z]+_SQL_Running')'"
              [[ $$threads == "receiver 'Yes', applier 'Yes'" ]] || fail "$$host is in no group with $$primary, and has $$threads."
              relays=$$(ask "$$primary" "SHOW REPLICAS" 2> /dev/null || ask "$$primary" "SHOW SLAVE HOSTS")
              [[ $$source && "$$uuid $$relays" == *"$$source"* ]] || fail "$$host follows another server than $$primary."
            fi
            [[ $$(ask "$$host" "SELECT WAIT_FOR_EXECUTED_GTID_SET('$$wanted', 30)") == 0 ]] ||
              fail "$$host lacks transactions that $$primary had 30 seconds ago."
            echo "$$host is in step."
          - kbheal-mysql
          - replication
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
---
apiVersion: operations.kubeblocks.io/v1alpha1
kind: OpsDefinition
metadata:
  name: kbheal-redis
  labels:
    app.kubernetes.io/name: kbheal
    app.kubernetes.io/instance: "kbheal"
spec:
  parametersSchema:
    openAPIV3Schema:
      type: object
      required: [INSTANCE]
      properties:
        INSTANCE:
          description: The name of the pod to judge.
          type: string
          pattern: ^[a-z0-9][-a-z0-9]*$
          maxLength: 63
        PEER:
          description: The name of the primary's pod. Without it the action connect fails.
          type: string
          pattern: ^[a-z0-9][-a-z0-9]*$
          maxLength: 63
  podInfoExtractors:
    - name: any
      podSelector: {multiPodSelectionPolicy: Any}
  actions:
    - name: connect
      failurePolicy: Fail
      parameters: [INSTANCE, PEER]
      exec:
        podInfoExtractorName: any
        containerName: ""
        command:
          - bash
          - -c
          - |
            set -euo pipefail
            fail() {
              echo "$$1" >&2
              exit 1
            }
            host_of() {
              local cluster=$$1 component=$$2 instance=$$3 name
              for name in "$$@"; do
                [[ $$name =~ ^[a-z0-9][-a-z0-9]*$$ ]] || fail "An argument is not a Kubernetes name."
              done
              if [[ $$instance != "$$component"-* ]]; then
                local sharding=$${component%-*}
                [[ $$sharding == "$$cluster"-* && $$instance == "$$sharding"-*-* ]] || fail "The instance is not in $$component."
                name=$${instance#"$$sharding"-}
                component=$$sharding-$${name%%-*}
              fi
              echo "$$instance.$$component-headless"
            }
            action=$$1
            host=$$(host_of "$$2" "$$3" "$$4")
            primary=$$(host_of "$$2" "$$3" "$$5")
            [[ -z $${CLUSTER_BUS_PORT:-} || $$HOSTNAME == "$$3"-* ]] || fail "A Redis Cluster on the host's network cannot be judged."
            client=$$(command -v redis-cli || command -v valkey-cli) || fail "This container has no redis-cli or valkey-cli."
            options=(-p "$${SERVICE_PORT:-6379}")
            [[ $${TLS_ENABLED:-} != true ]] || options+=(--tls --insecure)
            password=$${REDIS_DEFAULT_PASSWORD:-$${VALKEY_DEFAULT_PASSWORD:-}}
            [[ -z $$password ]] || export REDISCLI_AUTH=$$password
            read_info() {
              info=$$(timeout 10 "$$client" -h "$$1" "$${options[@]}" INFO replication | tr -d '\r')
              [[ $$info == *role:* ]] || fail "$$1 did not accept the login."
            }
            field() {
              sed -n "s/^$$1://p" <<< "$$info"
            }
            read_info "$$primary"
            [[ $$(field role) == master ]] || fail "$$primary is not the primary."
            history=$$(field master_replid)
            wanted=$$(field master_repl_offset)
            read_info "$$host"
            [[ $$action != connect ]] || exit 0
            while true; do
              [[ $$(field master_link_status) == up ]] || fail "$$host is no replica, or its link is down."
              [[ $$(field master_replid) == "$$history" ]] || fail "$$host follows another server than $$primary."
              test "$$(field master_repl_offset)" -ge "$$wanted" && break
              ((SECONDS < 30)) || fail "$$host lacks writes that $$primary had 30 seconds ago."
              sleep 1
              read_info "$$host"
            done
            echo "$$host is in step."
          - kbheal-redis
          - connect
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
    - name: replication
      failurePolicy: Fail
      parameters: [INSTANCE, PEER]
      exec:
        podInfoExtractorName: any
        containerName: ""
        command:
          - bash
          - -c
          - |
            set -euo pipefail
            fail() {
              echo "$$1" >&2
              exit 1
            }
            host_of() {
              local cluster=$$1 component=$$2 instance=$$3 name
              for name in "$$@"; do
                [[ $$name =~ ^[a-z0-9][-a-z0-9]*$$ ]] || fail "An argument is not a Kubernetes name."
              done
              if [[ $$instance != "$$component"-* ]]; then
                local sharding=$${component%-*}
                [[ $$sharding == "$$cluster"-* && $$instance == "$$sharding"-*-* ]] || fail "The instance is not in $$component."
                name=$${instance#"$$sharding"-}
                component=$$sharding-$${name%%-*}
              fi
              echo "$$instance.$$component-headless"
            }
            action=$$1
            host=$$(host_of "$$2" "$$3" "$$4")
            primary=$$(host_of "$$2" "$$3" "$$5")
            [[ -z $${CLUSTER_BUS_PORT:-} || $$HOSTNAME == "$$3"-* ]] || fail "A Redis Cluster on the host's network cannot be judged."
            client=$$(command -v redis-cli || command -v valkey-cli) || fail "This container has no redis-cli or valkey-cli."
            options=(-p "$${SERVICE_PORT:-6379}")
            [[ $${TLS_ENABLED:-} != true ]] || options+=(--tls --insecure)
            password=$${REDIS_DEFAULT_PASSWORD:-$${VALKEY_DEFAULT_PASSWORD:-}}
            [[ -z $$password ]] || export REDISCLI_AUTH=$$password
            read_info() {
              info=$$(timeout 10 "$$client" -h "$$1" "$${options[@]}" INFO replication | tr -d '\r')
              [[ $$info == *role:* ]] || fail "$$1 did not accept the login."
            }
            field() {
              sed -n "s/^$$1://p" <<< "$$info"
            }
            read_info "$$primary"
            [[ $$(field role) == master ]] || fail "$$primary is not the primary."
            history=$$(field master_replid)
            wanted=$$(field master_repl_offset)
            read_info "$$host"
            [[ $$action != connect ]] || exit 0
            while true; do
              [[ $$(field master_link_status) == up ]] || fail "$$host is no replica, or its link is down."
              [[ $$(field master_replid) == "$$history" ]] || fail "$$host follows another server than $$primary."
              test "$$(field master_repl_offset)" -ge "$$wanted" && break
              ((SECONDS < 30)) || fail "$$host lacks writes that $$primary had 30 seconds ago."
              sleep 1
              read_info "$$host"
            done
            echo "$$host is in step."
          - kbheal-redis
          - replication
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
