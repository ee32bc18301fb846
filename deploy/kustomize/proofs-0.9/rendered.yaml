# Rendered from the chart by deploy/render. Do not edit.
---
apiVersion: apps.kubeblocks.io/v1alpha1
kind: OpsDefinition
metadata:
  name: kbheal-etcd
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
          description: The name of the pod in question.
          type: string
          pattern: ^[a-z0-9][-a-z0-9]*$
          maxLength: 63
        PEER:
          description: The name of the primary's pod, or of another healthy peer's. Without it the first action fails.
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
        containerName: "kbagent"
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
            action=$$1 instance=$$4
            host_of "$$2" "$$3" "$$4" > /dev/null
            host_of "$$2" "$$3" "$$5" > /dev/null
            [[ $$4 != "$$5" ]] || fail "A member cannot vouch for itself."
            [[ $$action != join || $${CURRENT_POD_NAME:-$$HOSTNAME} == "$$instance" ]] || exit 0
            setting() {
              sed -n "s/^$$1: *//p" "$$CONFIG_FILE_PATH"
            }
            endpoint_of() {
              local own name
              own=$$(setting advertise-client-urls)
              name=$$(tr , '\n' <<< "$$PEER_FQDNS" | grep "^$$1\.") || fail "$$1 is no pod of this component."
              echo "$${own%%:*}://$$name:$${own##*:}"
            }
            host=$$(endpoint_of "$$instance")
            peer=$$(endpoint_of "$$5")
            options=(--command-timeout 20s)
            [[ $$peer != https:* ]] ||
              options+=(--cacert "$$TLS_MOUNT_PATH/ca.pem" --cert "$$TLS_MOUNT_PATH/cert.pem" --key "$$TLS_MOUNT_PATH/key.pem")
            ask() {
              ETCDCTL_API=3 etcdctl --endpoints "$$1" "$${options[@]}" "$${@:2}"
            }
            field() {
              ask "$$1" "$${@:3}" --write-out fields | sed -n "s/^\"$$2\" : //p"
            }
            is_in_step() {
              ask "$$1" get kbheal --keys-only --consistency l > /dev/null
            }
            read_members() {
              members=$$(ask "$$peer" member list | tr -d ' ')
              IFS=, read -r id state _ _ _ is_learner <<< "$$(awk -F, -v name="$$instance" -v url="$${own_url:-}" '$$3 == name || $$4 == url' <<< "$$members")"
            }
            require_the_others() {
              local other url count=0
              while IFS=, read -r other _ _ _ url _; do
                [[ $$other != "$$id" ]] || continue
                [[ -n $$url ]] || fail "Member $$other has not started."
                is_in_step "$$url" || fail "Member $$other is not well."
                count=$$((count + 1))
              done <<< "$$members"
              ((count >= 2)) || fail "Fewer than two other members are left."
            }
            has_a_log() {
              local folder logs
              folder=$$(setting wal-dir | tr -d "\"'")
              logs=("$${folder:-$$DATA_DIR/member/wal}"/*.wal)
              [[ -e $${logs[0]} ]]
            }
            is_listening() {
              local address=$${own_url#*//}
              (: < "/dev/tcp/$${address%:*}/$${address##*:}") 2> /dev/null
            }
            join() {
              own_url=$$(setting initial-advertise-peer-urls)
              [[ $$own_url == *://* ]] || fail "$$instance has not written its settings yet."
              read_members
              if [[ $$state == started ]] && ! has_a_log; then
                ! ask "$$host" endpoint status --command-timeout 3s &> /dev/null || fail "$$instance still answers."
                require_the_others
                ask "$$peer" member remove "$$id"
                read_members
              fi
              if [[ -z $$id ]]; then
                require_the_others
                ask "$$peer" member add "$$instance" --learner --peer-urls "$$own_url" > /dev/null
                read_members
              fi
              while [[ $$state != started ]]; do
                if [[ $$(setting initial-cluster-state) != existing ]] || ! is_listening; then
                  sed -i "s/^initial-cluster-state:.*/initial-cluster-state: existing/" "$$CONFIG_FILE_PATH"
                  rm -rf "$${DATA_DIR:?}"
                fi
                ((SECONDS < 90)) || fail "$$instance has not started yet."
                sleep 2
                read_members
              done
              has_a_log || fail "$$instance has lost its log."
              while [[ $$is_learner == true ]] && ! ask "$$peer" member promote "$$id"; do
                ((SECONDS < 120)) || fail "$$instance has not caught up yet."
                sleep 2
              done
            }
            case $$action in
              connect)
                is_in_step "$$peer"
                [[ $$0 == *-check ]] || ask "$$host" endpoint status > /dev/null
                ;;
              copies) read_members && require_the_others ;;
              join) join ;;
              membership)
                read_members
                [[ $$state == started && $$is_learner == false ]] || fail "$$instance is no member that votes."
                [[ $$(field "$$host" ClusterID endpoint status) == "$$(field "$$peer" ClusterID endpoint status)" ]] ||
                  fail "$$instance is in another cluster."
                revision=$$(field "$$peer" Revision endpoint status)
                is_in_step "$$host" || fail "$$instance does not follow the leader."
                own_hash=$$(field "$$host" Hash endpoint hashkv --rev "$$revision")
                [[ -n $$own_hash && $$own_hash == "$$(field "$$peer" Hash endpoint hashkv --rev "$$revision")" ]] ||
                  fail "$$instance has other keys than $$5."
                ;;
              *) fail "There is no such action." ;;
            esac
          - kbheal-etcd
          - connect
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
    - name: membership
      failurePolicy: Fail
      parameters: [INSTANCE, PEER]
      exec:
        podInfoExtractorName: any
        containerName: "kbagent"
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
            action=$$1 instance=$$4
            host_of "$$2" "$$3" "$$4" > /dev/null
            host_of "$$2" "$$3" "$$5" > /dev/null
            [[ $$4 != "$$5" ]] || fail "A member cannot vouch for itself."
            [[ $$action != join || $${CURRENT_POD_NAME:-$$HOSTNAME} == "$$instance" ]] || exit 0
            setting() {
              sed -n "s/^$$1: *//p" "$$CONFIG_FILE_PATH"
            }
            endpoint_of() {
              local own name
              own=$$(setting advertise-client-urls)
              name=$$(tr , '\n' <<< "$$PEER_FQDNS" | grep "^$$1\.") || fail "$$1 is no pod of this component."
              echo "$${own%%:*}://$$name:$${own##*:}"
            }
            host=$$(endpoint_of "$$instance")
            peer=$$(endpoint_of "$$5")
            options=(--command-timeout 20s)
            [[ $$peer != https:* ]] ||
              options+=(--cacert "$$TLS_MOUNT_PATH/ca.pem" --cert "$$TLS_MOUNT_PATH/cert.pem" --key "$$TLS_MOUNT_PATH/key.pem")
            ask() {
              ETCDCTL_API=3 etcdctl --endpoints "$$1" "$${options[@]}" "$${@:2}"
            }
            field() {
              ask "$$1" "$${@:3}" --write-out fields | sed -n "s/^\"$$2\" : //p"
            }
            is_in_step() {
              ask "$$1" get kbheal --keys-only --consistency l > /dev/null
            }
            read_members() {
              members=$$(ask "$$peer" member list | tr -d ' ')
              IFS=, read -r id state _ _ _ is_learner <<< "$$(awk -F, -v name="$$instance" -v url="$${own_url:-}" '$$3 == name || $$4 == url' <<< "$$members")"
            }
            require_the_others() {
              local other url count=0
              while IFS=, read -r other _ _ _ url _; do
                [[ $$other != "$$id" ]] || continue
                [[ -n $$url ]] || fail "Member $$other has not started."
                is_in_step "$$url" || fail "Member $$other is not well."
                count=$$((count + 1))
              done <<< "$$members"
              ((count >= 2)) || fail "Fewer than two other members are left."
            }
            has_a_log() {
              local folder logs
              folder=$$(setting wal-dir | tr -d "\"'")
              logs=("$${folder:-$$DATA_DIR/member/wal}"/*.wal)
              [[ -e $${logs[0]} ]]
            }
            is_listening() {
              local address=$${own_url#*//}
              (: < "/dev/tcp/$${address%:*}/$${address##*:}") 2> /dev/null
            }
            join() {
              own_url=$$(setting initial-advertise-peer-urls)
              [[ $$own_url == *://* ]] || fail "$$instance has not written its settings yet."
              read_members
              if [[ $$state == started ]] && ! has_a_log; then
                ! ask "$$host" endpoint status --command-timeout 3s &> /dev/null || fail "$$instance still answers."
                require_the_others
                ask "$$peer" member remove "$$id"
                read_members
              fi
              if [[ -z $$id ]]; then
                require_the_others
                ask "$$peer" member add "$$instance" --learner --peer-urls "$$own_url" > /dev/null
                read_members
              fi
              while [[ $$state != started ]]; do
                if [[ $$(setting initial-cluster-state) != existing ]] || ! is_listening; then
                  sed -i "s/^initial-cluster-state:.*/initial-cluster-state: existing/" "$$CONFIG_FILE_PATH"
                  rm -rf "$${DATA_DIR:?}"
                fi
                ((SECONDS < 90)) || fail "$$instance has not started yet."
                sleep 2
                read_members
              done
              has_a_log || fail "$$instance has lost its log."
              while [[ $$is_learner == true ]] && ! ask "$$peer" member promote "$$id"; do
                ((SECONDS < 120)) || fail "$$instance has not caught up yet."
                sleep 2
              done
            }
            case $$action in
              connect)
                is_in_step "$$peer"
                [[ $$0 == *-check ]] || ask "$$host" endpoint status > /dev/null
                ;;
              copies) read_members && require_the_others ;;
              join) join ;;
              membership)
                read_members
                [[ $$state == started && $$is_learner == false ]] || fail "$$instance is no member that votes."
                [[ $$(field "$$host" ClusterID endpoint status) == "$$(field "$$peer" ClusterID endpoint status)" ]] ||
                  fail "$$instance is in another cluster."
                revision=$$(field "$$peer" Revision endpoint status)
                is_in_step "$$host" || fail "$$instance does not follow the leader."
                own_hash=$$(field "$$host" Hash endpoint hashkv --rev "$$revision")
                [[ -n $$own_hash && $$own_hash == "$$(field "$$peer" Hash endpoint hashkv --rev "$$revision")" ]] ||
                  fail "$$instance has other keys than $$5."
                ;;
              *) fail "There is no such action." ;;
            esac
          - kbheal-etcd
          - membership
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
---
apiVersion: apps.kubeblocks.io/v1alpha1
kind: OpsDefinition
metadata:
  name: kbheal-etcd-check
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
          description: The name of the pod in question.
          type: string
          pattern: ^[a-z0-9][-a-z0-9]*$
          maxLength: 63
        PEER:
          description: The name of the primary's pod, or of another healthy peer's. Without it the first action fails.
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
        containerName: "kbagent"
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
            action=$$1 instance=$$4
            host_of "$$2" "$$3" "$$4" > /dev/null
            host_of "$$2" "$$3" "$$5" > /dev/null
            [[ $$4 != "$$5" ]] || fail "A member cannot vouch for itself."
            [[ $$action != join || $${CURRENT_POD_NAME:-$$HOSTNAME} == "$$instance" ]] || exit 0
            setting() {
              sed -n "s/^$$1: *//p" "$$CONFIG_FILE_PATH"
            }
            endpoint_of() {
              local own name
              own=$$(setting advertise-client-urls)
              name=$$(tr , '\n' <<< "$$PEER_FQDNS" | grep "^$$1\.") || fail "$$1 is no pod of this component."
              echo "$${own%%:*}://$$name:$${own##*:}"
            }
            host=$$(endpoint_of "$$instance")
            peer=$$(endpoint_of "$$5")
            options=(--command-timeout 20s)
            [[ $$peer != https:* ]] ||
              options+=(--cacert "$$TLS_MOUNT_PATH/ca.pem" --cert "$$TLS_MOUNT_PATH/cert.pem" --key "$$TLS_MOUNT_PATH/key.pem")
            ask() {
              ETCDCTL_API=3 etcdctl --endpoints "$$1" "$${options[@]}" "$${@:2}"
            }
            field() {
              ask "$$1" "$${@:3}" --write-out fields | sed -n "s/^\"$$2\" : //p"
            }
            is_in_step() {
              ask "$$1" get kbheal --keys-only --consistency l > /dev/null
            }
            read_members() {
              members=$$(ask "$$peer" member list | tr -d ' ')
              IFS=, read -r id state _ _ _ is_learner <<< "$$(awk -F, -v name="$$instance" -v url="$${own_url:-}" '$$3 == name || $$4 == url' <<< "$$members")"
            }
            require_the_others() {
              local other url count=0
              while IFS=, read -r other _ _ _ url _; do
                [[ $$other != "$$id" ]] || continue
                [[ -n $$url ]] || fail "Member $$other has not started."
                is_in_step "$$url" || fail "Member $$other is not well."
                count=$$((count + 1))
              done <<< "$$members"
              ((count >= 2)) || fail "Fewer than two other members are left."
            }
            has_a_log() {
              local folder logs
              folder=$$(setting wal-dir | tr -d "\"'")
              logs=("$${folder:-$$DATA_DIR/member/wal}"/*.wal)
              [[ -e $${logs[0]} ]]
            }
            is_listening() {
              local address=$${own_url#*//}
              (: < "/dev/tcp/$${address%:*}/$${address##*:}") 2> /dev/null
            }
            join() {
              own_url=$$(setting initial-advertise-peer-urls)
              [[ $$own_url == *://* ]] || fail "$$instance has not written its settings yet."
              read_members
              if [[ $$state == started ]] && ! has_a_log; then
                ! ask "$$host" endpoint status --command-timeout 3s &> /dev/null || fail "$$instance still answers."
                require_the_others
                ask "$$peer" member remove "$$id"
                read_members
              fi
              if [[ -z $$id ]]; then
                require_the_others
                ask "$$peer" member add "$$instance" --learner --peer-urls "$$own_url" > /dev/null
                read_members
              fi
              while [[ $$state != started ]]; do
                if [[ $$(setting initial-cluster-state) != existing ]] || ! is_listening; then
                  sed -i "s/^initial-cluster-state:.*/initial-cluster-state: existing/" "$$CONFIG_FILE_PATH"
                  rm -rf "$${DATA_DIR:?}"
                fi
                ((SECONDS < 90)) || fail "$$instance has not started yet."
                sleep 2
                read_members
              done
              has_a_log || fail "$$instance has lost its log."
              while [[ $$is_learner == true ]] && ! ask "$$peer" member promote "$$id"; do
                ((SECONDS < 120)) || fail "$$instance has not caught up yet."
                sleep 2
              done
            }
            case $$action in
              connect)
                is_in_step "$$peer"
                [[ $$0 == *-check ]] || ask "$$host" endpoint status > /dev/null
                ;;
              copies) read_members && require_the_others ;;
              join) join ;;
              membership)
                read_members
                [[ $$state == started && $$is_learner == false ]] || fail "$$instance is no member that votes."
                [[ $$(field "$$host" ClusterID endpoint status) == "$$(field "$$peer" ClusterID endpoint status)" ]] ||
                  fail "$$instance is in another cluster."
                revision=$$(field "$$peer" Revision endpoint status)
                is_in_step "$$host" || fail "$$instance does not follow the leader."
                own_hash=$$(field "$$host" Hash endpoint hashkv --rev "$$revision")
                [[ -n $$own_hash && $$own_hash == "$$(field "$$peer" Hash endpoint hashkv --rev "$$revision")" ]] ||
                  fail "$$instance has other keys than $$5."
                ;;
              *) fail "There is no such action." ;;
            esac
          - kbheal-etcd-check
          - connect
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
    - name: copies
      failurePolicy: Fail
      parameters: [INSTANCE, PEER]
      exec:
        podInfoExtractorName: any
        containerName: "kbagent"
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
            action=$$1 instance=$$4
            host_of "$$2" "$$3" "$$4" > /dev/null
            host_of "$$2" "$$3" "$$5" > /dev/null
            [[ $$4 != "$$5" ]] || fail "A member cannot vouch for itself."
            [[ $$action != join || $${CURRENT_POD_NAME:-$$HOSTNAME} == "$$instance" ]] || exit 0
            setting() {
              sed -n "s/^$$1: *//p" "$$CONFIG_FILE_PATH"
            }
            endpoint_of() {
              local own name
              own=$$(setting advertise-client-urls)
              name=$$(tr , '\n' <<< "$$PEER_FQDNS" | grep "^$$1\.") || fail "$$1 is no pod of this component."
              echo "$${own%%:*}://$$name:$${own##*:}"
            }
            host=$$(endpoint_of "$$instance")
            peer=$$(endpoint_of "$$5")
            options=(--command-timeout 20s)
            [[ $$peer != https:* ]] ||
              options+=(--cacert "$$TLS_MOUNT_PATH/ca.pem" --cert "$$TLS_MOUNT_PATH/cert.pem" --key "$$TLS_MOUNT_PATH/key.pem")
            ask() {
              ETCDCTL_API=3 etcdctl --endpoints "$$1" "$${options[@]}" "$${@:2}"
            }
            field() {
              ask "$$1" "$${@:3}" --write-out fields | sed -n "s/^\"$$2\" : //p"
            }
            is_in_step() {
              ask "$$1" get kbheal --keys-only --consistency l > /dev/null
            }
            read_members() {
              members=$$(ask "$$peer" member list | tr -d ' ')
              IFS=, read -r id state _ _ _ is_learner <<< "$$(awk -F, -v name="$$instance" -v url="$${own_url:-}" '$$3 == name || $$4 == url' <<< "$$members")"
            }
            require_the_others() {
              local other url count=0
              while IFS=, read -r other _ _ _ url _; do
                [[ $$other != "$$id" ]] || continue
                [[ -n $$url ]] || fail "Member $$other has not started."
                is_in_step "$$url" || fail "Member $$other is not well."
                count=$$((count + 1))
              done <<< "$$members"
              ((count >= 2)) || fail "Fewer than two other members are left."
            }
            has_a_log() {
              local folder logs
              folder=$$(setting wal-dir | tr -d "\"'")
              logs=("$${folder:-$$DATA_DIR/member/wal}"/*.wal)
              [[ -e $${logs[0]} ]]
            }
            is_listening() {
              local address=$${own_url#*//}
              (: < "/dev/tcp/$${address%:*}/$${address##*:}") 2> /dev/null
            }
            join() {
              own_url=$$(setting initial-advertise-peer-urls)
              [[ $$own_url == *://* ]] || fail "$$instance has not written its settings yet."
              read_members
              if [[ $$state == started ]] && ! has_a_log; then
                ! ask "$$host" endpoint status --command-timeout 3s &> /dev/null || fail "$$instance still answers."
                require_the_others
                ask "$$peer" member remove "$$id"
                read_members
              fi
              if [[ -z $$id ]]; then
                require_the_others
                ask "$$peer" member add "$$instance" --learner --peer-urls "$$own_url" > /dev/null
                read_members
              fi
              while [[ $$state != started ]]; do
                if [[ $$(setting initial-cluster-state) != existing ]] || ! is_listening; then
                  sed -i "s/^initial-cluster-state:.*/initial-cluster-state: existing/" "$$CONFIG_FILE_PATH"
                  rm -rf "$${DATA_DIR:?}"
                fi
                ((SECONDS < 90)) || fail "$$instance has not started yet."
                sleep 2
                read_members
              done
              has_a_log || fail "$$instance has lost its log."
              while [[ $$is_learner == true ]] && ! ask "$$peer" member promote "$$id"; do
                ((SECONDS < 120)) || fail "$$instance has not caught up yet."
                sleep 2
              done
            }
            case $$action in
              connect)
                is_in_step "$$peer"
                [[ $$0 == *-check ]] || ask "$$host" endpoint status > /dev/null
                ;;
              copies) read_members && require_the_others ;;
              join) join ;;
              membership)
                read_members
                [[ $$state == started && $$is_learner == false ]] || fail "$$instance is no member that votes."
                [[ $$(field "$$host" ClusterID endpoint status) == "$$(field "$$peer" ClusterID endpoint status)" ]] ||
                  fail "$$instance is in another cluster."
                revision=$$(field "$$peer" Revision endpoint status)
                is_in_step "$$host" || fail "$$instance does not follow the leader."
                own_hash=$$(field "$$host" Hash endpoint hashkv --rev "$$revision")
                [[ -n $$own_hash && $$own_hash == "$$(field "$$peer" Hash endpoint hashkv --rev "$$revision")" ]] ||
                  fail "$$instance has other keys than $$5."
                ;;
              *) fail "There is no such action." ;;
            esac
          - kbheal-etcd-check
          - copies
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
---
apiVersion: apps.kubeblocks.io/v1alpha1
kind: OpsDefinition
metadata:
  name: kbheal-etcd-join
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
          description: The name of the pod in question.
          type: string
          pattern: ^[a-z0-9][-a-z0-9]*$
          maxLength: 63
        PEER:
          description: The name of the primary's pod, or of another healthy peer's. Without it the first action fails.
          type: string
          pattern: ^[a-z0-9][-a-z0-9]*$
          maxLength: 63
  podInfoExtractors:
    - name: all
      podSelector: {multiPodSelectionPolicy: All}
  actions:
    - name: join
      failurePolicy: Fail
      parameters: [INSTANCE, PEER]
      exec:
        podInfoExtractorName: all
        containerName: "kbagent"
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
            action=$$1 instance=$$4
            host_of "$$2" "$$3" "$$4" > /dev/null
            host_of "$$2" "$$3" "$$5" > /dev/null
            [[ $$4 != "$$5" ]] || fail "A member cannot vouch for itself."
            [[ $$action != join || $${CURRENT_POD_NAME:-$$HOSTNAME} == "$$instance" ]] || exit 0
            setting() {
              sed -n "s/^$$1: *//p" "$$CONFIG_FILE_PATH"
            }
            endpoint_of() {
              local own name
              own=$$(setting advertise-client-urls)
              name=$$(tr , '\n' <<< "$$PEER_FQDNS" | grep "^$$1\.") || fail "$$1 is no pod of this component."
              echo "$${own%%:*}://$$name:$${own##*:}"
            }
            host=$$(endpoint_of "$$instance")
            peer=$$(endpoint_of "$$5")
            options=(--command-timeout 20s)
            [[ $$peer != https:* ]] ||
              options+=(--cacert "$$TLS_MOUNT_PATH/ca.pem" --cert "$$TLS_MOUNT_PATH/cert.pem" --key "$$TLS_MOUNT_PATH/key.pem")
            ask() {
              ETCDCTL_API=3 etcdctl --endpoints "$$1" "$${options[@]}" "$${@:2}"
            }
            field() {
              ask "$$1" "$${@:3}" --write-out fields | sed -n "s/^\"$$2\" : //p"
            }
            is_in_step() {
              ask "$$1" get kbheal --keys-only --consistency l > /dev/null
            }
            read_members() {
              members=$$(ask "$$peer" member list | tr -d ' ')
              IFS=, read -r id state _ _ _ is_learner <<< "$$(awk -F, -v name="$$instance" -v url="$${own_url:-}" '$$3 == name || $$4 == url' <<< "$$members")"
            }
            require_the_others() {
              local other url count=0
              while IFS=, read -r other _ _ _ url _; do
                [[ $$other != "$$id" ]] || continue
                [[ -n $$url ]] || fail "Member $$other has not started."
                is_in_step "$$url" || fail "Member $$other is not well."
                count=$$((count + 1))
              done <<< "$$members"
              ((count >= 2)) || fail "Fewer than two other members are left."
            }
            has_a_log() {
              local folder logs
              folder=$$(setting wal-dir | tr -d "\"'")
              logs=("$${folder:-$$DATA_DIR/member/wal}"/*.wal)
              [[ -e $${logs[0]} ]]
            }
            is_listening() {
              local address=$${own_url#*//}
              (: < "/dev/tcp/$${address%:*}/$${address##*:}") 2> /dev/null
            }
            join() {
              own_url=$$(setting initial-advertise-peer-urls)
              [[ $$own_url == *://* ]] || fail "$$instance has not written its settings yet."
              read_members
              if [[ $$state == started ]] && ! has_a_log; then
                ! ask "$$host" endpoint status --command-timeout 3s &> /dev/null || fail "$$instance still answers."
                require_the_others
                ask "$$peer" member remove "$$id"
                read_members
              fi
              if [[ -z $$id ]]; then
                require_the_others
                ask "$$peer" member add "$$instance" --learner --peer-urls "$$own_url" > /dev/null
                read_members
              fi
              while [[ $$state != started ]]; do
                if [[ $$(setting initial-cluster-state) != existing ]] || ! is_listening; then
                  sed -i "s/^initial-cluster-state:.*/initial-cluster-state: existing/" "$$CONFIG_FILE_PATH"
                  rm -rf "$${DATA_DIR:?}"
                fi
                ((SECONDS < 90)) || fail "$$instance has not started yet."
                sleep 2
                read_members
              done
              has_a_log || fail "$$instance has lost its log."
              while [[ $$is_learner == true ]] && ! ask "$$peer" member promote "$$id"; do
                ((SECONDS < 120)) || fail "$$instance has not caught up yet."
                sleep 2
              done
            }
            case $$action in
              connect)
                is_in_step "$$peer"
                [[ $$0 == *-check ]] || ask "$$host" endpoint status > /dev/null
                ;;
              copies) read_members && require_the_others ;;
              join) join ;;
              membership)
                read_members
                [[ $$state == started && $$is_learner == false ]] || fail "$$instance is no member that votes."
                [[ $$(field "$$host" ClusterID endpoint status) == "$$(field "$$peer" ClusterID endpoint status)" ]] ||
                  fail "$$instance is in another cluster."
                revision=$$(field "$$peer" Revision endpoint status)
                is_in_step "$$host" || fail "$$instance does not follow the leader."
                own_hash=$$(field "$$host" Hash endpoint hashkv --rev "$$revision")
                [[ -n $$own_hash && $$own_hash == "$$(field "$$peer" Hash endpoint hashkv --rev "$$revision")" ]] ||
                  fail "$$instance has other keys than $$5."
                ;;
              *) fail "There is no such action." ;;
            esac
          - kbheal-etcd-join
          - join
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
---
apiVersion: apps.kubeblocks.io/v1alpha1
kind: OpsDefinition
metadata:
  name: kbheal-kafka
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
          description: The name of the pod in question.
          type: string
          pattern: ^[a-z0-9][-a-z0-9]*$
          maxLength: 63
        PEER:
          description: The name of the primary's pod, or of another healthy peer's. Without it the first action fails.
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
        containerName: "kafka"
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
            peer=$$(host_of "$$2" "$$3" "$$5")
            [[ $$host != "$$peer" ]] || fail "A broker cannot vouch for itself."
            port=$${KAFKA_CFG_LISTENERS#*INTERNAL://*:}
            port=$${port%%,*}
            own_id=$$(sed -n 's/^node\.id=//p' "$$KAFKA_LOG_DIR/meta.properties")
            [[ $$own_id =~ ^[0-9]+$$ && $${4##*-} =~ ^[0-9]+$$ ]] || fail "The broker's ID is not known."
            id=$$((own_id - $${HOSTNAME##*-} + 10#$${4##*-}))
            login=
            if [[ $${KB_KAFKA_ENABLE_SASL:-} == true || $${KB_KAFKA_SASL_ENABLE:-} == true ]]; then
              mechanism=$${KB_KAFKA_SASL_INTER_BROKER_PROTOCOL:-PLAIN} module=scram.Scram
              [[ $$mechanism != PLAIN ]] || module=plain.Plain
              login="security.protocol=SASL_PLAINTEXT
            sasl.mechanism=$$mechanism
            sasl.jaas.config=org.apache.kafka.common.security.$${module}LoginModule required \
            username=\"$$KAFKA_ADMIN_USER\" password=\"$$KAFKA_ADMIN_PASSWORD\";"
            elif [[ $${KAFKA_CFG_AUTHORIZER_CLASS_NAME:-} ]] || grep -qs '^authorizer\.class\.name=.' "$${SERVER_PROP_FILE:-}"; then
              fail "The authorizer may hide topics from a client that has not logged in."
            fi
            answers() {
              timeout 5 bash -c ': < "/dev/tcp/$$0/$$1"' "$$host" "$$port" 2> /dev/null
            }
            partitions() {
              JMX_PORT='' KAFKA_HEAP_OPTS=-Xmx192m KAFKA_JVM_PERFORMANCE_OPTS='-XX:+UseSerialGC -XX:TieredStopAtLevel=1' \
                timeout 90 kafka-topics.sh --bootstrap-server "$$peer:$$port" --command-config <(echo "$$login") --describe |
                awk -F '\t' '/\tPartition: / {
                  for (n = 2; n <= NF; n++) { split($$n, pair, ": "); field[pair[1]] = pair[2] }
                  print field["Topic"] "-" field["Partition"], field["Leader"], "," field["Replicas"] ",", "," field["Isr"] ","
                }'
            }
            listed=$$(partitions)
            if [[ $$action == connect ]]; then
              [[ $$0 == *-check ]] || answers || fail "$$host does not answer."
              exit 0
            fi
            is_up=true
            answers || is_up=false
            while read -r name leader replicas in_step; do
              [[ $$replicas == *",$$id,"* ]] || continue
              [[ $$leader =~ ^[0-9]+$$ ]] || fail "$$name has no leader."
              case $$action in
                copies)
                  [[ $${in_step/,$$id,/,} == *[0-9]* ]] || fail "No other broker has all of $$name."
                  [[ $$leader != "$$id" ]] || $$is_up || fail "$$peer has not heard of a new leader for $$name."
                  ;;
                replication) [[ $$in_step == *",$$id,"* ]] || fail "$$host has not caught up on $$name." ;;
                *) fail "There is no such action." ;;
              esac
            done <<< "$$listed"
          - kbheal-kafka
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
        containerName: "kafka"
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
            peer=$$(host_of "$$2" "$$3" "$$5")
            [[ $$host != "$$peer" ]] || fail "A broker cannot vouch for itself."
            port=$${KAFKA_CFG_LISTENERS#*INTERNAL://*:}
            port=$${port%%,*}
            own_id=$$(sed -n 's/^node\.id=//p' "$$KAFKA_LOG_DIR/meta.properties")
            [[ $$own_id =~ ^[0-9]+$$ && $${4##*-} =~ ^[0-9]+$$ ]] || fail "The broker's ID is not known."
            id=$$((own_id - $${HOSTNAME##*-} + 10#$${4##*-}))
            login=
            if [[ $${KB_KAFKA_ENABLE_SASL:-} == true || $${KB_KAFKA_SASL_ENABLE:-} == true ]]; then
              mechanism=$${KB_KAFKA_SASL_INTER_BROKER_PROTOCOL:-PLAIN} module=scram.Scram
              [[ $$mechanism != PLAIN ]] || module=plain.Plain
              login="security.protocol=SASL_PLAINTEXT
            sasl.mechanism=$$mechanism
            sasl.jaas.config=org.apache.kafka.common.security.$${module}LoginModule required \
            username=\"$$KAFKA_ADMIN_USER\" password=\"$$KAFKA_ADMIN_PASSWORD\";"
            elif [[ $${KAFKA_CFG_AUTHORIZER_CLASS_NAME:-} ]] || grep -qs '^authorizer\.class\.name=.' "$${SERVER_PROP_FILE:-}"; then
              fail "The authorizer may hide topics from a client that has not logged in."
            fi
            answers() {
              timeout 5 bash -c ': < "/dev/tcp/$$0/$$1"' "$$host" "$$port" 2> /dev/null
            }
            partitions() {
              JMX_PORT='' KAFKA_HEAP_OPTS=-Xmx192m KAFKA_JVM_PERFORMANCE_OPTS='-XX:+UseSerialGC -XX:TieredStopAtLevel=1' \
                timeout 90 kafka-topics.sh --bootstrap-server "$$peer:$$port" --command-config <(echo "$$login") --describe |
                awk -F '\t' '/\tPartition: / {
                  for (n = 2; n <= NF; n++) { split($$n, pair, ": "); field[pair[1]] = pair[2] }
                  print field["Topic"] "-" field["Partition"], field["Leader"], "," field["Replicas"] ",", "," field["Isr"] ","
                }'
            }
            listed=$$(partitions)
            if [[ $$action == connect ]]; then
              [[ $$0 == *-check ]] || answers || fail "$$host does not answer."
              exit 0
            fi
            is_up=true
            answers || is_up=false
            while read -r name leader replicas in_step; do
              [[ $$replicas == *",$$id,"* ]] || continue
              [[ $$leader =~ ^[0-9]+$$ ]] || fail "$$name has no leader."
              case $$action in
                copies)
                  [[ $${in_step/,$$id,/,} == *[0-9]* ]] || fail "No other broker has all of $$name."
                  [[ $$leader != "$$id" ]] || $$is_up || fail "$$peer has not heard of a new leader for $$name."
                  ;;
                replication) [[ $$in_step == *",$$id,"* ]] || fail "$$host has not caught up on $$name." ;;
                *) fail "There is no such action." ;;
              esac
            done <<< "$$listed"
          - kbheal-kafka
          - replication
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
---
apiVersion: apps.kubeblocks.io/v1alpha1
kind: OpsDefinition
metadata:
  name: kbheal-kafka-check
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
          description: The name of the pod in question.
          type: string
          pattern: ^[a-z0-9][-a-z0-9]*$
          maxLength: 63
        PEER:
          description: The name of the primary's pod, or of another healthy peer's. Without it the first action fails.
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
        containerName: "kafka"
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
            peer=$$(host_of "$$2" "$$3" "$$5")
            [[ $$host != "$$peer" ]] || fail "A broker cannot vouch for itself."
            port=$${KAFKA_CFG_LISTENERS#*INTERNAL://*:}
            port=$${port%%,*}
            own_id=$$(sed -n 's/^node\.id=//p' "$$KAFKA_LOG_DIR/meta.properties")
            [[ $$own_id =~ ^[0-9]+$$ && $${4##*-} =~ ^[0-9]+$$ ]] || fail "The broker's ID is not known."
            id=$$((own_id - $${HOSTNAME##*-} + 10#$${4##*-}))
            login=
            if [[ $${KB_KAFKA_ENABLE_SASL:-} == true || $${KB_KAFKA_SASL_ENABLE:-} == true ]]; then
              mechanism=$${KB_KAFKA_SASL_INTER_BROKER_PROTOCOL:-PLAIN} module=scram.Scram
              [[ $$mechanism != PLAIN ]] || module=plain.Plain
              login="security.protocol=SASL_PLAINTEXT
            sasl.mechanism=$$mechanism
            sasl.jaas.config=org.apache.kafka.common.security.$${module}LoginModule required \
            username=\"$$KAFKA_ADMIN_USER\" password=\"$$KAFKA_ADMIN_PASSWORD\";"
            elif [[ $${KAFKA_CFG_AUTHORIZER_CLASS_NAME:-} ]] || grep -qs '^authorizer\.class\.name=.' "$${SERVER_PROP_FILE:-}"; then
              fail "The authorizer may hide topics from a client that has not logged in."
            fi
            answers() {
              timeout 5 bash -c ': < "/dev/tcp/$$0/$$1"' "$$host" "$$port" 2> /dev/null
            }
            partitions() {
              JMX_PORT='' KAFKA_HEAP_OPTS=-Xmx192m KAFKA_JVM_PERFORMANCE_OPTS='-XX:+UseSerialGC -XX:TieredStopAtLevel=1' \
                timeout 90 kafka-topics.sh --bootstrap-server "$$peer:$$port" --command-config <(echo "$$login") --describe |
                awk -F '\t' '/\tPartition: / {
                  for (n = 2; n <= NF; n++) { split($$n, pair, ": "); field[pair[1]] = pair[2] }
                  print field["Topic"] "-" field["Partition"], field["Leader"], "," field["Replicas"] ",", "," field["Isr"] ","
                }'
            }
            listed=$$(partitions)
            if [[ $$action == connect ]]; then
              [[ $$0 == *-check ]] || answers || fail "$$host does not answer."
              exit 0
            fi
            is_up=true
            answers || is_up=false
            while read -r name leader replicas in_step; do
              [[ $$replicas == *",$$id,"* ]] || continue
              [[ $$leader =~ ^[0-9]+$$ ]] || fail "$$name has no leader."
              case $$action in
                copies)
                  [[ $${in_step/,$$id,/,} == *[0-9]* ]] || fail "No other broker has all of $$name."
                  [[ $$leader != "$$id" ]] || $$is_up || fail "$$peer has not heard of a new leader for $$name."
                  ;;
                replication) [[ $$in_step == *",$$id,"* ]] || fail "$$host has not caught up on $$name." ;;
                *) fail "There is no such action." ;;
              esac
            done <<< "$$listed"
          - kbheal-kafka-check
          - connect
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
    - name: copies
      failurePolicy: Fail
      parameters: [INSTANCE, PEER]
      exec:
        podInfoExtractorName: any
        containerName: "kafka"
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
            peer=$$(host_of "$$2" "$$3" "$$5")
            [[ $$host != "$$peer" ]] || fail "A broker cannot vouch for itself."
            port=$${KAFKA_CFG_LISTENERS#*INTERNAL://*:}
            port=$${port%%,*}
            own_id=$$(sed -n 's/^node\.id=//p' "$$KAFKA_LOG_DIR/meta.properties")
            [[ $$own_id =~ ^[0-9]+$$ && $${4##*-} =~ ^[0-9]+$$ ]] || fail "The broker's ID is not known."
            id=$$((own_id - $${HOSTNAME##*-} + 10#$${4##*-}))
            login=
            if [[ $${KB_KAFKA_ENABLE_SASL:-} == true || $${KB_KAFKA_SASL_ENABLE:-} == true ]]; then
              mechanism=$${KB_KAFKA_SASL_INTER_BROKER_PROTOCOL:-PLAIN} module=scram.Scram
              [[ $$mechanism != PLAIN ]] || module=plain.Plain
              login="security.protocol=SASL_PLAINTEXT
            sasl.mechanism=$$mechanism
            sasl.jaas.config=org.apache.kafka.common.security.$${module}LoginModule required \
            username=\"$$KAFKA_ADMIN_USER\" password=\"$$KAFKA_ADMIN_PASSWORD\";"
            elif [[ $${KAFKA_CFG_AUTHORIZER_CLASS_NAME:-} ]] || grep -qs '^authorizer\.class\.name=.' "$${SERVER_PROP_FILE:-}"; then
              fail "The authorizer may hide topics from a client that has not logged in."
            fi
            answers() {
              timeout 5 bash -c ': < "/dev/tcp/$$0/$$1"' "$$host" "$$port" 2> /dev/null
            }
            partitions() {
              JMX_PORT='' KAFKA_HEAP_OPTS=-Xmx192m KAFKA_JVM_PERFORMANCE_OPTS='-XX:+UseSerialGC -XX:TieredStopAtLevel=1' \
                timeout 90 kafka-topics.sh --bootstrap-server "$$peer:$$port" --command-config <(echo "$$login") --describe |
                awk -F '\t' '/\tPartition: / {
                  for (n = 2; n <= NF; n++) { split($$n, pair, ": "); field[pair[1]] = pair[2] }
                  print field["Topic"] "-" field["Partition"], field["Leader"], "," field["Replicas"] ",", "," field["Isr"] ","
                }'
            }
            listed=$$(partitions)
            if [[ $$action == connect ]]; then
              [[ $$0 == *-check ]] || answers || fail "$$host does not answer."
              exit 0
            fi
            is_up=true
            answers || is_up=false
            while read -r name leader replicas in_step; do
              [[ $$replicas == *",$$id,"* ]] || continue
              [[ $$leader =~ ^[0-9]+$$ ]] || fail "$$name has no leader."
              case $$action in
                copies)
                  [[ $${in_step/,$$id,/,} == *[0-9]* ]] || fail "No other broker has all of $$name."
                  [[ $$leader != "$$id" ]] || $$is_up || fail "$$peer has not heard of a new leader for $$name."
                  ;;
                replication) [[ $$in_step == *",$$id,"* ]] || fail "$$host has not caught up on $$name." ;;
                *) fail "There is no such action." ;;
              esac
            done <<< "$$listed"
          - kbheal-kafka-check
          - copies
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
---
apiVersion: apps.kubeblocks.io/v1alpha1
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
          description: The name of the pod in question.
          type: string
          pattern: ^[a-z0-9][-a-z0-9]*$
          maxLength: 63
        PEER:
          description: The name of the primary's pod, or of another healthy peer's. Without it the first action fails.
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
            read_status() {
              status=$$(ask "$$host" "SHOW REPLICA STATUS" --vertical 2> /dev/null || ask "$$host" "SHOW SLAVE STATUS" --vertical)
            }
            own=$$(gtids "$$host" executed)
            read_status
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
            if [[ $$source == "$$uuid" && $$action == recoverable ]]; then
              position=$$(ask "$$primary" "SHOW BINARY LOG STATUS" 2> /dev/null || ask "$$primary" "SHOW MASTER STATUS")
              read -r file offset _ <<< "$$position"
              if [[ $$(ask "$$host" "SELECT WAIT_FOR_EXECUTED_GTID_SET('$$wanted', 2)") == 1 ]]; then
                read_status
                if [[ $$(field 'Relay_[A-Za-z]+_Log_File') == "$$file" && $$(field 'Exec_[A-Za-z]+_Log_Pos') -ge $$offset ]]; then
                  [[ $$(ask "$$host" "SELECT WAIT_FOR_EXECUTED_GTID_SET('$$wanted', 2)") != 1 ]] || never "$$host has skipped transactions of $$primary."
                fi
              fi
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
            read_status() {
              status=$$(ask "$$host" "SHOW REPLICA STATUS" --vertical 2> /dev/null || ask "$$host" "SHOW SLAVE STATUS" --vertical)
            }
            own=$$(gtids "$$host" executed)
            read_status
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
            if [[ $$source == "$$uuid" && $$action == recoverable ]]; then
              position=$$(ask "$$primary" "SHOW BINARY LOG STATUS" 2> /dev/null || ask "$$primary" "SHOW MASTER STATUS")
              read -r file offset _ <<< "$$position"
              if [[ $$(ask "$$host" "SELECT WAIT_FOR_EXECUTED_GTID_SET('$$wanted', 2)") == 1 ]]; then
                read_status
                if [[ $$(field 'Relay_[A-Za-z]+_Log_File') == "$$file" && $$(field 'Exec_[A-Za-z]+_Log_Pos') -ge $$offset ]]; then
                  [[ $$(ask "$$host" "SELECT WAIT_FOR_EXECUTED_GTID_SET('$$wanted', 2)") != 1 ]] || never "$$host has skipped transactions of $$primary."
                fi
              fi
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
            read_status() {
              status=$$(ask "$$host" "SHOW REPLICA STATUS" --vertical 2> /dev/null || ask "$$host" "SHOW SLAVE STATUS" --vertical)
            }
            own=$$(gtids "$$host" executed)
            read_status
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
            if [[ $$source == "$$uuid" && $$action == recoverable ]]; then
              position=$$(ask "$$primary" "SHOW BINARY LOG STATUS" 2> /dev/null || ask "$$primary" "SHOW MASTER STATUS")
              read -r file offset _ <<< "$$position"
              if [[ $$(ask "$$host" "SELECT WAIT_FOR_EXECUTED_GTID_SET('$$wanted', 2)") == 1 ]]; then
                read_status
                if [[ $$(field 'Relay_[A-Za-z]+_Log_File') == "$$file" && $$(field 'Exec_[A-Za-z]+_Log_Pos') -ge $$offset ]]; then
                  [[ $$(ask "$$host" "SELECT WAIT_FOR_EXECUTED_GTID_SET('$$wanted', 2)") != 1 ]] || never "$$host has skipped transactions of $$primary."
                fi
              fi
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
apiVersion: apps.kubeblocks.io/v1alpha1
kind: OpsDefinition
metadata:
  name: kbheal-mysql-restored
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
          description: The name of the pod in question.
          type: string
          pattern: ^[a-z0-9][-a-z0-9]*$
          maxLength: 63
        PEER:
          description: The name of the primary's pod, or of another healthy peer's. Without it the first action fails.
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
            action=$$1 query=$${KBHEAL_QUERY:-}
            [[ $$2 == kbtrial-* ]] || fail "This is no trial cluster."
            postgresql() {
              PGDATABASE=$${2:-postgres} psql --no-psqlrc --quiet --no-align --tuples-only --set ON_ERROR_STOP=1 \
                --host "$${PGHOST:-127.0.0.1}" <<< "SET default_transaction_read_only = on; $$1"
            }
            postgresql_has_rows() {
              local databases database
              databases=$$(postgresql "SELECT datname FROM pg_database WHERE datallowconn AND NOT datistemplate") || return
              while read -r database; do
                postgresql "SELECT format('SELECT 1 FROM ONLY %s LIMIT 1', oid::regclass) FROM pg_class
                  WHERE relkind = 'r' AND oid >= 16384 AND relname <> 'kb_health_check' AND pg_relation_size(oid) > 0
                  AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = pg_class.oid AND deptype = 'e')
                  ORDER BY pg_relation_size(oid) DESC LIMIT 100 \\gexec" "$$database"
              done <<< "$$databases"
            }
            postgresql_reached_its_time() {
              local reason
              while read -r reason; do
                (($$(date -d "$$reason" +%s) < $$(date -d "$$KBHEAL_RECOVERS_TO" +%s))) || return 0
              done < <(sed -n 's/.*\tbefore \([0-9]\{4\}-\)/\1/p' "$$PGROOT"/data/pg_wal/*.history)
              return 1
            }
            mysql_says() {
              MYSQL_PWD=$${MYSQL_ROOT_PASSWORD:-} mysql --no-defaults --protocol=TCP --user="$${MYSQL_ROOT_USER:-root}" \
                --host="$${MYSQL_HOST:-127.0.0.1}" --port="$${SERVICE_PORT:-3306}" --batch --raw --skip-column-names $${2:+"--database=$$2"} <<< "$$1"
            }
            mysql_has_rows() {
              local statements
              statements=$$(mysql_says "SELECT CONCAT('SELECT 1 FROM ', sys.quote_identifier(table_schema), '.', sys.quote_identifier(table_name), ' LIMIT 1;')
                FROM information_schema.tables WHERE table_type = 'BASE TABLE' AND table_name <> 'kb_health_check'
                AND table_schema NOT IN ('mysql', 'sys', 'performance_schema') ORDER BY table_rows DESC LIMIT 1000") || return
              mysql_says "$$statements"
            }
            redis_says() {
              REDISCLI_AUTH=$${REDIS_DEFAULT_PASSWORD:-} redis-cli -h "$${REDIS_HOST:-127.0.0.1}" -p "$${SERVICE_PORT:-6379}" -n "$${KBHEAL_DATABASE:-0}" <<< "$$1"
            }
            case $$0:$$action in
              *:connect) ;;
              *-postgresql-*:recoverable)
                [[ $${KBHEAL_RECOVERS_TO:-} ]] || exit 0
                ! grep -qs 'recovery ended before configured recovery target was reached' "$$PGROOT"/pg_log/* || fail "A log is missing."
                [[ $$(postgresql "SELECT pg_is_in_recovery()" 2> /dev/null) != f ]] || postgresql_reached_its_time || fail "A log is missing."
                ;;
              *:rows)
                case $$0:$${query:+own} in
                  *-postgresql-*:own) found=$$(postgresql "$$query" "$${KBHEAL_DATABASE:-}") ;;
                  *-postgresql-*) found=$$(postgresql_has_rows) ;;
                  *-mysql-*:own) found=$$(mysql_says "$$query" "$${KBHEAL_DATABASE:-}") ;;
                  *-mysql-*) found=$$(mysql_has_rows) ;;
                  *:own) found=$$(redis_says "$$query") ;;
                  *) found=$$(redis_says "INFO keyspace" | sed -n 's/^db[0-9]*:keys=\([0-9]*\).*/\1/p') ;;
                esac
                [[ $${found%%[$$'\n\t|']*} =~ ^(t|true|[0-9]*\.?[0-9]*[1-9][0-9]*\.?[0-9]*)$$ ]] || fail "The data is not there."
                ;;
              *) fail "There is no such action." ;;
            esac
          - kbheal-mysql-restored
          - connect
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
    - name: rows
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
            action=$$1 query=$${KBHEAL_QUERY:-}
            [[ $$2 == kbtrial-* ]] || fail "This is no trial cluster."
            postgresql() {
              PGDATABASE=$${2:-postgres} psql --no-psqlrc --quiet --no-align --tuples-only --set ON_ERROR_STOP=1 \
                --host "$${PGHOST:-127.0.0.1}" <<< "SET default_transaction_read_only = on; $$1"
            }
            postgresql_has_rows() {
              local databases database
              databases=$$(postgresql "SELECT datname FROM pg_database WHERE datallowconn AND NOT datistemplate") || return
              while read -r database; do
                postgresql "SELECT format('SELECT 1 FROM ONLY %s LIMIT 1', oid::regclass) FROM pg_class
                  WHERE relkind = 'r' AND oid >= 16384 AND relname <> 'kb_health_check' AND pg_relation_size(oid) > 0
                  AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = pg_class.oid AND deptype = 'e')
                  ORDER BY pg_relation_size(oid) DESC LIMIT 100 \\gexec" "$$database"
              done <<< "$$databases"
            }
            postgresql_reached_its_time() {
              local reason
              while read -r reason; do
                (($$(date -d "$$reason" +%s) < $$(date -d "$$KBHEAL_RECOVERS_TO" +%s))) || return 0
              done < <(sed -n 's/.*\tbefore \([0-9]\{4\}-\)/\1/p' "$$PGROOT"/data/pg_wal/*.history)
              return 1
            }
            mysql_says() {
              MYSQL_PWD=$${MYSQL_ROOT_PASSWORD:-} mysql --no-defaults --protocol=TCP --user="$${MYSQL_ROOT_USER:-root}" \
                --host="$${MYSQL_HOST:-127.0.0.1}" --port="$${SERVICE_PORT:-3306}" --batch --raw --skip-column-names $${2:+"--database=$$2"} <<< "$$1"
            }
            mysql_has_rows() {
              local statements
              statements=$$(mysql_says "SELECT CONCAT('SELECT 1 FROM ', sys.quote_identifier(table_schema), '.', sys.quote_identifier(table_name), ' LIMIT 1;')
                FROM information_schema.tables WHERE table_type = 'BASE TABLE' AND table_name <> 'kb_health_check'
                AND table_schema NOT IN ('mysql', 'sys', 'performance_schema') ORDER BY table_rows DESC LIMIT 1000") || return
              mysql_says "$$statements"
            }
            redis_says() {
              REDISCLI_AUTH=$${REDIS_DEFAULT_PASSWORD:-} redis-cli -h "$${REDIS_HOST:-127.0.0.1}" -p "$${SERVICE_PORT:-6379}" -n "$${KBHEAL_DATABASE:-0}" <<< "$$1"
            }
            case $$0:$$action in
              *:connect) ;;
              *-postgresql-*:recoverable)
                [[ $${KBHEAL_RECOVERS_TO:-} ]] || exit 0
                ! grep -qs 'recovery ended before configured recovery target was reached' "$$PGROOT"/pg_log/* || fail "A log is missing."
                [[ $$(postgresql "SELECT pg_is_in_recovery()" 2> /dev/null) != f ]] || postgresql_reached_its_time || fail "A log is missing."
                ;;
              *:rows)
                case $$0:$${query:+own} in
                  *-postgresql-*:own) found=$$(postgresql "$$query" "$${KBHEAL_DATABASE:-}") ;;
                  *-postgresql-*) found=$$(postgresql_has_rows) ;;
                  *-mysql-*:own) found=$$(mysql_says "$$query" "$${KBHEAL_DATABASE:-}") ;;
                  *-mysql-*) found=$$(mysql_has_rows) ;;
                  *:own) found=$$(redis_says "$$query") ;;
                  *) found=$$(redis_says "INFO keyspace" | sed -n 's/^db[0-9]*:keys=\([0-9]*\).*/\1/p') ;;
                esac
                [[ $${found%%[$$'\n\t|']*} =~ ^(t|true|[0-9]*\.?[0-9]*[1-9][0-9]*\.?[0-9]*)$$ ]] || fail "The data is not there."
                ;;
              *) fail "There is no such action." ;;
            esac
          - kbheal-mysql-restored
          - rows
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
---
apiVersion: apps.kubeblocks.io/v1alpha1
kind: OpsDefinition
metadata:
  name: kbheal-opensearch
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
          description: The name of the pod in question.
          type: string
          pattern: ^[a-z0-9][-a-z0-9]*$
          maxLength: 63
        PEER:
          description: The name of the primary's pod, or of another healthy peer's. Without it the first action fails.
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
        containerName: "opensearch"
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
            action=$$1 instance=$$4
            host=$$(host_of "$$2" "$$3" "$$4")
            peer=$$(host_of "$$2" "$$3" "$$5")
            [[ $$host != "$$peer" ]] || fail "A node cannot vouch for itself."
            scheme=https password=$${OPENSEARCH_INITIAL_ADMIN_PASSWORD:-admin}
            ask() {
              curl --silent --show-error --fail --insecure --noproxy '*' --max-time 45 "$$scheme://$$1:$${SERVICE_PORT:-9200}/$$2" \
                --header @<([[ $$scheme == http ]] || echo "Authorization: Basic $$(printf 'admin:%s' "$$password" | base64 -w 0)")
            }
            ask "$$peer" '' &> /dev/null || (($$? != 35)) || scheme=http
            cluster_of() {
              ask "$$1" '?filter_path=cluster_uuid'
            }
            case $$action in
              connect)
                ask "$$peer" _cluster/health > /dev/null
                [[ $$0 == *-check ]] || cluster_of "$$host" > /dev/null
                ;;
              copies)
                [[ $$(ask "$$peer" '_cat/health?h=status') == @(green|yellow)* ]] || fail "Some shard has no copy that has started."
                ask "$$peer" '_cat/shards?h=index,shard,state,node' | awk -v instance="$$instance" '
                  { copies[$$1 "/" $$2] += $$3 ~ /^(STARTED|RELOCATING)$$/ && $$4 != instance }
                  END { for (shard in copies) if (!copies[shard]) { print "No other node has " shard "."; exit 1 } }'
                ;;
              membership)
                [[ $$(cluster_of "$$host") == "$$(cluster_of "$$peer")" ]] || fail "$$host is in another cluster."
                grep -qx "$$instance *" <<< "$$(ask "$$peer" '_cat/nodes?h=name')" || fail "$$peer does not list $$instance."
                ask "$$peer" '_cluster/health?wait_for_status=green&timeout=5s' > /dev/null || fail "Some shard still lacks a copy."
                ;;
              *) fail "There is no such action." ;;
            esac
          - kbheal-opensearch
          - connect
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
    - name: membership
      failurePolicy: Fail
      parameters: [INSTANCE, PEER]
      exec:
        podInfoExtractorName: any
        containerName: "opensearch"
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
            action=$$1 instance=$$4
            host=$$(host_of "$$2" "$$3" "$$4")
            peer=$$(host_of "$$2" "$$3" "$$5")
            [[ $$host != "$$peer" ]] || fail "A node cannot vouch for itself."
            scheme=https password=$${OPENSEARCH_INITIAL_ADMIN_PASSWORD:-admin}
            ask() {
              curl --silent --show-error --fail --insecure --noproxy '*' --max-time 45 "$$scheme://$$1:$${SERVICE_PORT:-9200}/$$2" \
                --header @<([[ $$scheme == http ]] || echo "Authorization: Basic $$(printf 'admin:%s' "$$password" | base64 -w 0)")
            }
            ask "$$peer" '' &> /dev/null || (($$? != 35)) || scheme=http
            cluster_of() {
              ask "$$1" '?filter_path=cluster_uuid'
            }
            case $$action in
              connect)
                ask "$$peer" _cluster/health > /dev/null
                [[ $$0 == *-check ]] || cluster_of "$$host" > /dev/null
                ;;
              copies)
                [[ $$(ask "$$peer" '_cat/health?h=status') == @(green|yellow)* ]] || fail "Some shard has no copy that has started."
                ask "$$peer" '_cat/shards?h=index,shard,state,node' | awk -v instance="$$instance" '
                  { copies[$$1 "/" $$2] += $$3 ~ /^(STARTED|RELOCATING)$$/ && $$4 != instance }
                  END { for (shard in copies) if (!copies[shard]) { print "No other node has " shard "."; exit 1 } }'
                ;;
              membership)
                [[ $$(cluster_of "$$host") == "$$(cluster_of "$$peer")" ]] || fail "$$host is in another cluster."
                grep -qx "$$instance *" <<< "$$(ask "$$peer" '_cat/nodes?h=name')" || fail "$$peer does not list $$instance."
                ask "$$peer" '_cluster/health?wait_for_status=green&timeout=5s' > /dev/null || fail "Some shard still lacks a copy."
                ;;
              *) fail "There is no such action." ;;
            esac
          - kbheal-opensearch
          - membership
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
---
apiVersion: apps.kubeblocks.io/v1alpha1
kind: OpsDefinition
metadata:
  name: kbheal-opensearch-check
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
          description: The name of the pod in question.
          type: string
          pattern: ^[a-z0-9][-a-z0-9]*$
          maxLength: 63
        PEER:
          description: The name of the primary's pod, or of another healthy peer's. Without it the first action fails.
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
        containerName: "opensearch"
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
            action=$$1 instance=$$4
            host=$$(host_of "$$2" "$$3" "$$4")
            peer=$$(host_of "$$2" "$$3" "$$5")
            [[ $$host != "$$peer" ]] || fail "A node cannot vouch for itself."
            scheme=https password=$${OPENSEARCH_INITIAL_ADMIN_PASSWORD:-admin}
            ask() {
              curl --silent --show-error --fail --insecure --noproxy '*' --max-time 45 "$$scheme://$$1:$${SERVICE_PORT:-9200}/$$2" \
                --header @<([[ $$scheme == http ]] || echo "Authorization: Basic $$(printf 'admin:%s' "$$password" | base64 -w 0)")
            }
            ask "$$peer" '' &> /dev/null || (($$? != 35)) || scheme=http
            cluster_of() {
              ask "$$1" '?filter_path=cluster_uuid'
            }
            case $$action in
              connect)
                ask "$$peer" _cluster/health > /dev/null
                [[ $$0 == *-check ]] || cluster_of "$$host" > /dev/null
                ;;
              copies)
                [[ $$(ask "$$peer" '_cat/health?h=status') == @(green|yellow)* ]] || fail "Some shard has no copy that has started."
                ask "$$peer" '_cat/shards?h=index,shard,state,node' | awk -v instance="$$instance" '
                  { copies[$$1 "/" $$2] += $$3 ~ /^(STARTED|RELOCATING)$$/ && $$4 != instance }
                  END { for (shard in copies) if (!copies[shard]) { print "No other node has " shard "."; exit 1 } }'
                ;;
              membership)
                [[ $$(cluster_of "$$host") == "$$(cluster_of "$$peer")" ]] || fail "$$host is in another cluster."
                grep -qx "$$instance *" <<< "$$(ask "$$peer" '_cat/nodes?h=name')" || fail "$$peer does not list $$instance."
                ask "$$peer" '_cluster/health?wait_for_status=green&timeout=5s' > /dev/null || fail "Some shard still lacks a copy."
                ;;
              *) fail "There is no such action." ;;
            esac
          - kbheal-opensearch-check
          - connect
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
    - name: copies
      failurePolicy: Fail
      parameters: [INSTANCE, PEER]
      exec:
        podInfoExtractorName: any
        containerName: "opensearch"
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
            action=$$1 instance=$$4
            host=$$(host_of "$$2" "$$3" "$$4")
            peer=$$(host_of "$$2" "$$3" "$$5")
            [[ $$host != "$$peer" ]] || fail "A node cannot vouch for itself."
            scheme=https password=$${OPENSEARCH_INITIAL_ADMIN_PASSWORD:-admin}
            ask() {
              curl --silent --show-error --fail --insecure --noproxy '*' --max-time 45 "$$scheme://$$1:$${SERVICE_PORT:-9200}/$$2" \
                --header @<([[ $$scheme == http ]] || echo "Authorization: Basic $$(printf 'admin:%s' "$$password" | base64 -w 0)")
            }
            ask "$$peer" '' &> /dev/null || (($$? != 35)) || scheme=http
            cluster_of() {
              ask "$$1" '?filter_path=cluster_uuid'
            }
            case $$action in
              connect)
                ask "$$peer" _cluster/health > /dev/null
                [[ $$0 == *-check ]] || cluster_of "$$host" > /dev/null
                ;;
              copies)
                [[ $$(ask "$$peer" '_cat/health?h=status') == @(green|yellow)* ]] || fail "Some shard has no copy that has started."
                ask "$$peer" '_cat/shards?h=index,shard,state,node' | awk -v instance="$$instance" '
                  { copies[$$1 "/" $$2] += $$3 ~ /^(STARTED|RELOCATING)$$/ && $$4 != instance }
                  END { for (shard in copies) if (!copies[shard]) { print "No other node has " shard "."; exit 1 } }'
                ;;
              membership)
                [[ $$(cluster_of "$$host") == "$$(cluster_of "$$peer")" ]] || fail "$$host is in another cluster."
                grep -qx "$$instance *" <<< "$$(ask "$$peer" '_cat/nodes?h=name')" || fail "$$peer does not list $$instance."
                ask "$$peer" '_cluster/health?wait_for_status=green&timeout=5s' > /dev/null || fail "Some shard still lacks a copy."
                ;;
              *) fail "There is no such action." ;;
            esac
          - kbheal-opensearch-check
          - copies
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
---
apiVersion: apps.kubeblocks.io/v1alpha1
kind: OpsDefinition
metadata:
  name: kbheal-postgresql-restored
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
          description: The name of the pod in question.
          type: string
          pattern: ^[a-z0-9][-a-z0-9]*$
          maxLength: 63
        PEER:
          description: The name of the primary's pod, or of another healthy peer's. Without it the first action fails.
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
        containerName: "postgresql"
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
            action=$$1 query=$${KBHEAL_QUERY:-}
            [[ $$2 == kbtrial-* ]] || fail "This is no trial cluster."
            postgresql() {
              PGDATABASE=$${2:-postgres} psql --no-psqlrc --quiet --no-align --tuples-only --set ON_ERROR_STOP=1 \
                --host "$${PGHOST:-127.0.0.1}" <<< "SET default_transaction_read_only = on; $$1"
            }
            postgresql_has_rows() {
              local databases database
              databases=$$(postgresql "SELECT datname FROM pg_database WHERE datallowconn AND NOT datistemplate") || return
              while read -r database; do
                postgresql "SELECT format('SELECT 1 FROM ONLY %s LIMIT 1', oid::regclass) FROM pg_class
                  WHERE relkind = 'r' AND oid >= 16384 AND relname <> 'kb_health_check' AND pg_relation_size(oid) > 0
                  AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = pg_class.oid AND deptype = 'e')
                  ORDER BY pg_relation_size(oid) DESC LIMIT 100 \\gexec" "$$database"
              done <<< "$$databases"
            }
            postgresql_reached_its_time() {
              local reason
              while read -r reason; do
                (($$(date -d "$$reason" +%s) < $$(date -d "$$KBHEAL_RECOVERS_TO" +%s))) || return 0
              done < <(sed -n 's/.*\tbefore \([0-9]\{4\}-\)/\1/p' "$$PGROOT"/data/pg_wal/*.history)
              return 1
            }
            mysql_says() {
              MYSQL_PWD=$${MYSQL_ROOT_PASSWORD:-} mysql --no-defaults --protocol=TCP --user="$${MYSQL_ROOT_USER:-root}" \
                --host="$${MYSQL_HOST:-127.0.0.1}" --port="$${SERVICE_PORT:-3306}" --batch --raw --skip-column-names $${2:+"--database=$$2"} <<< "$$1"
            }
            mysql_has_rows() {
              local statements
              statements=$$(mysql_says "SELECT CONCAT('SELECT 1 FROM ', sys.quote_identifier(table_schema), '.', sys.quote_identifier(table_name), ' LIMIT 1;')
                FROM information_schema.tables WHERE table_type = 'BASE TABLE' AND table_name <> 'kb_health_check'
                AND table_schema NOT IN ('mysql', 'sys', 'performance_schema') ORDER BY table_rows DESC LIMIT 1000") || return
              mysql_says "$$statements"
            }
            redis_says() {
              REDISCLI_AUTH=$${REDIS_DEFAULT_PASSWORD:-} redis-cli -h "$${REDIS_HOST:-127.0.0.1}" -p "$${SERVICE_PORT:-6379}" -n "$${KBHEAL_DATABASE:-0}" <<< "$$1"
            }
            case $$0:$$action in
              *:connect) ;;
              *-postgresql-*:recoverable)
                [[ $${KBHEAL_RECOVERS_TO:-} ]] || exit 0
                ! grep -qs 'recovery ended before configured recovery target was reached' "$$PGROOT"/pg_log/* || fail "A log is missing."
                [[ $$(postgresql "SELECT pg_is_in_recovery()" 2> /dev/null) != f ]] || postgresql_reached_its_time || fail "A log is missing."
                ;;
              *:rows)
                case $$0:$${query:+own} in
                  *-postgresql-*:own) found=$$(postgresql "$$query" "$${KBHEAL_DATABASE:-}") ;;
                  *-postgresql-*) found=$$(postgresql_has_rows) ;;
                  *-mysql-*:own) found=$$(mysql_says "$$query" "$${KBHEAL_DATABASE:-}") ;;
                  *-mysql-*) found=$$(mysql_has_rows) ;;
                  *:own) found=$$(redis_says "$$query") ;;
                  *) found=$$(redis_says "INFO keyspace" | sed -n 's/^db[0-9]*:keys=\([0-9]*\).*/\1/p') ;;
                esac
                [[ $${found%%[$$'\n\t|']*} =~ ^(t|true|[0-9]*\.?[0-9]*[1-9][0-9]*\.?[0-9]*)$$ ]] || fail "The data is not there."
                ;;
              *) fail "There is no such action." ;;
            esac
          - kbheal-postgresql-restored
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
        containerName: "postgresql"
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
            action=$$1 query=$${KBHEAL_QUERY:-}
            [[ $$2 == kbtrial-* ]] || fail "This is no trial cluster."
            postgresql() {
              PGDATABASE=$${2:-postgres} psql --no-psqlrc --quiet --no-align --tuples-only --set ON_ERROR_STOP=1 \
                --host "$${PGHOST:-127.0.0.1}" <<< "SET default_transaction_read_only = on; $$1"
            }
            postgresql_has_rows() {
              local databases database
              databases=$$(postgresql "SELECT datname FROM pg_database WHERE datallowconn AND NOT datistemplate") || return
              while read -r database; do
                postgresql "SELECT format('SELECT 1 FROM ONLY %s LIMIT 1', oid::regclass) FROM pg_class
                  WHERE relkind = 'r' AND oid >= 16384 AND relname <> 'kb_health_check' AND pg_relation_size(oid) > 0
                  AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = pg_class.oid AND deptype = 'e')
                  ORDER BY pg_relation_size(oid) DESC LIMIT 100 \\gexec" "$$database"
              done <<< "$$databases"
            }
            postgresql_reached_its_time() {
              local reason
              while read -r reason; do
                (($$(date -d "$$reason" +%s) < $$(date -d "$$KBHEAL_RECOVERS_TO" +%s))) || return 0
              done < <(sed -n 's/.*\tbefore \([0-9]\{4\}-\)/\1/p' "$$PGROOT"/data/pg_wal/*.history)
              return 1
            }
            mysql_says() {
              MYSQL_PWD=$${MYSQL_ROOT_PASSWORD:-} mysql --no-defaults --protocol=TCP --user="$${MYSQL_ROOT_USER:-root}" \
                --host="$${MYSQL_HOST:-127.0.0.1}" --port="$${SERVICE_PORT:-3306}" --batch --raw --skip-column-names $${2:+"--database=$$2"} <<< "$$1"
            }
            mysql_has_rows() {
              local statements
              statements=$$(mysql_says "SELECT CONCAT('SELECT 1 FROM ', sys.quote_identifier(table_schema), '.', sys.quote_identifier(table_name), ' LIMIT 1;')
                FROM information_schema.tables WHERE table_type = 'BASE TABLE' AND table_name <> 'kb_health_check'
                AND table_schema NOT IN ('mysql', 'sys', 'performance_schema') ORDER BY table_rows DESC LIMIT 1000") || return
              mysql_says "$$statements"
            }
            redis_says() {
              REDISCLI_AUTH=$${REDIS_DEFAULT_PASSWORD:-} redis-cli -h "$${REDIS_HOST:-127.0.0.1}" -p "$${SERVICE_PORT:-6379}" -n "$${KBHEAL_DATABASE:-0}" <<< "$$1"
            }
            case $$0:$$action in
              *:connect) ;;
              *-postgresql-*:recoverable)
                [[ $${KBHEAL_RECOVERS_TO:-} ]] || exit 0
                ! grep -qs 'recovery ended before configured recovery target was reached' "$$PGROOT"/pg_log/* || fail "A log is missing."
                [[ $$(postgresql "SELECT pg_is_in_recovery()" 2> /dev/null) != f ]] || postgresql_reached_its_time || fail "A log is missing."
                ;;
              *:rows)
                case $$0:$${query:+own} in
                  *-postgresql-*:own) found=$$(postgresql "$$query" "$${KBHEAL_DATABASE:-}") ;;
                  *-postgresql-*) found=$$(postgresql_has_rows) ;;
                  *-mysql-*:own) found=$$(mysql_says "$$query" "$${KBHEAL_DATABASE:-}") ;;
                  *-mysql-*) found=$$(mysql_has_rows) ;;
                  *:own) found=$$(redis_says "$$query") ;;
                  *) found=$$(redis_says "INFO keyspace" | sed -n 's/^db[0-9]*:keys=\([0-9]*\).*/\1/p') ;;
                esac
                [[ $${found%%[$$'\n\t|']*} =~ ^(t|true|[0-9]*\.?[0-9]*[1-9][0-9]*\.?[0-9]*)$$ ]] || fail "The data is not there."
                ;;
              *) fail "There is no such action." ;;
            esac
          - kbheal-postgresql-restored
          - recoverable
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
    - name: rows
      failurePolicy: Fail
      parameters: [INSTANCE, PEER]
      exec:
        podInfoExtractorName: any
        containerName: "postgresql"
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
            action=$$1 query=$${KBHEAL_QUERY:-}
            [[ $$2 == kbtrial-* ]] || fail "This is no trial cluster."
            postgresql() {
              PGDATABASE=$${2:-postgres} psql --no-psqlrc --quiet --no-align --tuples-only --set ON_ERROR_STOP=1 \
                --host "$${PGHOST:-127.0.0.1}" <<< "SET default_transaction_read_only = on; $$1"
            }
            postgresql_has_rows() {
              local databases database
              databases=$$(postgresql "SELECT datname FROM pg_database WHERE datallowconn AND NOT datistemplate") || return
              while read -r database; do
                postgresql "SELECT format('SELECT 1 FROM ONLY %s LIMIT 1', oid::regclass) FROM pg_class
                  WHERE relkind = 'r' AND oid >= 16384 AND relname <> 'kb_health_check' AND pg_relation_size(oid) > 0
                  AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = pg_class.oid AND deptype = 'e')
                  ORDER BY pg_relation_size(oid) DESC LIMIT 100 \\gexec" "$$database"
              done <<< "$$databases"
            }
            postgresql_reached_its_time() {
              local reason
              while read -r reason; do
                (($$(date -d "$$reason" +%s) < $$(date -d "$$KBHEAL_RECOVERS_TO" +%s))) || return 0
              done < <(sed -n 's/.*\tbefore \([0-9]\{4\}-\)/\1/p' "$$PGROOT"/data/pg_wal/*.history)
              return 1
            }
            mysql_says() {
              MYSQL_PWD=$${MYSQL_ROOT_PASSWORD:-} mysql --no-defaults --protocol=TCP --user="$${MYSQL_ROOT_USER:-root}" \
                --host="$${MYSQL_HOST:-127.0.0.1}" --port="$${SERVICE_PORT:-3306}" --batch --raw --skip-column-names $${2:+"--database=$$2"} <<< "$$1"
            }
            mysql_has_rows() {
              local statements
              statements=$$(mysql_says "SELECT CONCAT('SELECT 1 FROM ', sys.quote_identifier(table_schema), '.', sys.quote_identifier(table_name), ' LIMIT 1;')
                FROM information_schema.tables WHERE table_type = 'BASE TABLE' AND table_name <> 'kb_health_check'
                AND table_schema NOT IN ('mysql', 'sys', 'performance_schema') ORDER BY table_rows DESC LIMIT 1000") || return
              mysql_says "$$statements"
            }
            redis_says() {
              REDISCLI_AUTH=$${REDIS_DEFAULT_PASSWORD:-} redis-cli -h "$${REDIS_HOST:-127.0.0.1}" -p "$${SERVICE_PORT:-6379}" -n "$${KBHEAL_DATABASE:-0}" <<< "$$1"
            }
            case $$0:$$action in
              *:connect) ;;
              *-postgresql-*:recoverable)
                [[ $${KBHEAL_RECOVERS_TO:-} ]] || exit 0
                ! grep -qs 'recovery ended before configured recovery target was reached' "$$PGROOT"/pg_log/* || fail "A log is missing."
                [[ $$(postgresql "SELECT pg_is_in_recovery()" 2> /dev/null) != f ]] || postgresql_reached_its_time || fail "A log is missing."
                ;;
              *:rows)
                case $$0:$${query:+own} in
                  *-postgresql-*:own) found=$$(postgresql "$$query" "$${KBHEAL_DATABASE:-}") ;;
                  *-postgresql-*) found=$$(postgresql_has_rows) ;;
                  *-mysql-*:own) found=$$(mysql_says "$$query" "$${KBHEAL_DATABASE:-}") ;;
                  *-mysql-*) found=$$(mysql_has_rows) ;;
                  *:own) found=$$(redis_says "$$query") ;;
                  *) found=$$(redis_says "INFO keyspace" | sed -n 's/^db[0-9]*:keys=\([0-9]*\).*/\1/p') ;;
                esac
                [[ $${found%%[$$'\n\t|']*} =~ ^(t|true|[0-9]*\.?[0-9]*[1-9][0-9]*\.?[0-9]*)$$ ]] || fail "The data is not there."
                ;;
              *) fail "There is no such action." ;;
            esac
          - kbheal-postgresql-restored
          - rows
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
---
apiVersion: apps.kubeblocks.io/v1alpha1
kind: OpsDefinition
metadata:
  name: kbheal-rabbitmq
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
          description: The name of the pod in question.
          type: string
          pattern: ^[a-z0-9][-a-z0-9]*$
          maxLength: 63
        PEER:
          description: The name of the primary's pod, or of another healthy peer's. Without it the first action fails.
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
        containerName: "rabbitmq"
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
            action=$$1 instance=$$4
            host_of "$$2" "$$3" "$$4" > /dev/null
            host_of "$$2" "$$3" "$$5" > /dev/null
            [[ $$4 != "$$5" ]] || fail "A node cannot vouch for itself."
            node=$${RABBITMQ_NODENAME/$$HOSTNAME/$$4}
            peer=$${RABBITMQ_NODENAME/$$HOSTNAME/$$5}
            [[ $$node != "$$peer" ]] || fail "The nodes are not named after their pods."
            control() {
              timeout 150 rabbitmqctl --quiet --node "$$@"
            }
            ask() {
              control "$$peer" eval "
                true = rabbit:is_running(),
                Node = '$$node', Note = 'kbheal-forgot-$$instance',
                IsMember = lists:member(Node, rabbit_nodes:list_members()),
                Others = rabbit_nodes:list_running() -- [Node],
                Queues = rabbit_db_queue:get_all_durable(),
                Name = fun(Q) -> {resource, Host, queue, N} = amqqueue:get_name(Q), [Host, N] end,
                Members = fun(Q) -> maps:get(nodes, amqqueue:get_type_state(Q), []) end,
                Own = [Q || Q <- Queues, lists:member(Node, Members(Q))],
                Noted = rabbit_runtime_parameters:value_global(Note),
                $$1."
            }
            is() {
              local answer
              answer=$$("$$@") || true
              [[ $$answer == @(true|false) ]] || fail "A node has given no answer."
              $$answer
            }
            require_none() {
              local found
              found=$$(ask "lists:sublist($$2, 3)")
              [[ $$found == '[]' ]] || fail "$$1: $$found"
            }
            forget() {
              require_none "This node still answers" "[Node || IsMember, net_adm:ping(Node) =:= pong]"
              ask "[rabbit_runtime_parameters:set_global(Note, lists:map(Name, Own), <<\"kbheal\">>) || Noted =:= not_found, IsMember]" > /dev/null
              ! is ask IsMember || control "$$peer" forget_cluster_node "$$node"
              require_none "These queues still count on it" "begin
                [{rabbit_quorum_queue:shrink_all(Node), rabbit_stream_queue:delete_all_replicas(Node)} || Own =/= []],
                [Name(Q) || Q <- rabbit_db_queue:get_all_durable(), lists:member(Node, Members(Q))] end"
            }
            enter_the_cluster() {
              if is control "$$node" eval "rabbit:is_running()."; then
                control "$$node" suspend_listeners
                control "$$node" close_all_connections "This node is joining its cluster."
                is control "$$node" eval "[] =:= [Q || Q <- rabbit_amqqueue:list(), rabbit_amqqueue:info(Q, [messages]) =/= [{messages, 0}]]." ||
                  fail "$$instance has taken messages while it was alone."
                control "$$node" stop_app
              fi
              control "$$node" reset
              control "$$node" join_cluster "$$peer"
            }
            join() {
              is ask "Noted =/= not_found" || return 0
              ! is control "$$node" eval "rabbit:is_booting()." || fail "$$instance is still starting."
              is ask IsMember || enter_the_cluster
              control "$$node" start_app
              require_none "These queues have refused it" "[{Name(Q), Reply} || Q <- Queues -- Own, Members(Q) =/= [],
                lists:member(Name(Q), Noted) orelse length(Members(Q)) rem 2 =:= 0,
                Reply <- [case {amqqueue:get_type(Q), Name(Q)} of
                  {rabbit_quorum_queue, _} -> rabbit_quorum_queue:add_member(Q, Node);
                  {rabbit_stream_queue, [Host, N]} -> rabbit_stream_queue:add_replica(Host, N, Node)
                end], Reply =/= ok]"
              ask "rabbit_runtime_parameters:clear_global(Note, <<\"kbheal\">>)" > /dev/null
            }
            case $$action in
              connect) is ask "net_adm:ping(Node) =:= pong" || [[ $$0 == *-check ]] || fail "$$instance does not answer." ;;
              copies)
                require_none "Only $$instance has these classic queues" "[Name(Q) || Q <- Queues,
                  amqqueue:get_type(Q) =:= rabbit_classic_queue, amqqueue:qnode(Q) =:= Node]"
                require_none "These queues have no majority without $$instance" "[Name(Q) || Q <- Own,
                  2 * length(Members(Q) -- Others) >= length(Members(Q))]"
                require_none "These exchanges keep delayed messages on one node" "[element(2, X) || X <- rabbit_exchange:list(),
                  element(3, X) =:= 'x-delayed-message']"
                ;;
              forget) forget ;;
              join) join ;;
              membership)
                require_none "This node has not joined" "[Node || Noted =/= not_found orelse not lists:member(Node, rabbit_nodes:list_running())]"
                require_none "$$instance has not caught up on these queues" "begin
                  Progress = fun(Q, N) -> case {amqqueue:get_type(Q), Name(Q)} of
                    {rabbit_quorum_queue, _} ->
                      Metrics = ra:key_metrics({element(1, amqqueue:get_pid(Q)), N}),
                      {maps:get(last_applied, Metrics, -2), maps:get(commit_index, Metrics, -2)};
                    {rabbit_stream_queue, [Host, Stream]} ->
                      Row = lists:append([R || R <- rabbit_stream_queue:status(Host, Stream), lists:member({node, N}, R)]),
                      {proplists:get_value(offset, Row, -2), proplists:get_value(committed_offset, Row, -2)}
                  end end,
                  Goals = [{Q, lists:max([-1 | [element(2, Progress(Q, N)) || N <- Members(Q), lists:member(N, Others)]])} || Q <- Own],
                  timer:sleep(2000),
                  [Name(Q) || {Q, Goal} <- Goals, element(1, Progress(Q, Node)) < Goal] end"
                ;;
              *) fail "There is no such action." ;;
            esac
          - kbheal-rabbitmq
          - connect
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
    - name: membership
      failurePolicy: Fail
      parameters: [INSTANCE, PEER]
      exec:
        podInfoExtractorName: any
        containerName: "rabbitmq"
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
            action=$$1 instance=$$4
            host_of "$$2" "$$3" "$$4" > /dev/null
            host_of "$$2" "$$3" "$$5" > /dev/null
            [[ $$4 != "$$5" ]] || fail "A node cannot vouch for itself."
            node=$${RABBITMQ_NODENAME/$$HOSTNAME/$$4}
            peer=$${RABBITMQ_NODENAME/$$HOSTNAME/$$5}
            [[ $$node != "$$peer" ]] || fail "The nodes are not named after their pods."
            control() {
              timeout 150 rabbitmqctl --quiet --node "$$@"
            }
            ask() {
              control "$$peer" eval "
                true = rabbit:is_running(),
                Node = '$$node', Note = 'kbheal-forgot-$$instance',
                IsMember = lists:member(Node, rabbit_nodes:list_members()),
                Others = rabbit_nodes:list_running() -- [Node],
                Queues = rabbit_db_queue:get_all_durable(),
                Name = fun(Q) -> {resource, Host, queue, N} = amqqueue:get_name(Q), [Host, N] end,
                Members = fun(Q) -> maps:get(nodes, amqqueue:get_type_state(Q), []) end,
                Own = [Q || Q <- Queues, lists:member(Node, Members(Q))],
                Noted = rabbit_runtime_parameters:value_global(Note),
                $$1."
            }
            is() {
              local answer
              answer=$$("$$@") || true
              [[ $$answer == @(true|false) ]] || fail "A node has given no answer."
              $$answer
            }
            require_none() {
              local found
              found=$$(ask "lists:sublist($$2, 3)")
              [[ $$found == '[]' ]] || fail "$$1: $$found"
            }
            forget() {
              require_none "This node still answers" "[Node || IsMember, net_adm:ping(Node) =:= pong]"
              ask "[rabbit_runtime_parameters:set_global(Note, lists:map(Name, Own), <<\"kbheal\">>) || Noted =:= not_found, IsMember]" > /dev/null
              ! is ask IsMember || control "$$peer" forget_cluster_node "$$node"
              require_none "These queues still count on it" "begin
                [{rabbit_quorum_queue:shrink_all(Node), rabbit_stream_queue:delete_all_replicas(Node)} || Own =/= []],
                [Name(Q) || Q <- rabbit_db_queue:get_all_durable(), lists:member(Node, Members(Q))] end"
            }
            enter_the_cluster() {
              if is control "$$node" eval "rabbit:is_running()."; then
                control "$$node" suspend_listeners
                control "$$node" close_all_connections "This node is joining its cluster."
                is control "$$node" eval "[] =:= [Q || Q <- rabbit_amqqueue:list(), rabbit_amqqueue:info(Q, [messages]) =/= [{messages, 0}]]." ||
                  fail "$$instance has taken messages while it was alone."
                control "$$node" stop_app
              fi
              control "$$node" reset
              control "$$node" join_cluster "$$peer"
            }
            join() {
              is ask "Noted =/= not_found" || return 0
              ! is control "$$node" eval "rabbit:is_booting()." || fail "$$instance is still starting."
              is ask IsMember || enter_the_cluster
              control "$$node" start_app
              require_none "These queues have refused it" "[{Name(Q), Reply} || Q <- Queues -- Own, Members(Q) =/= [],
                lists:member(Name(Q), Noted) orelse length(Members(Q)) rem 2 =:= 0,
                Reply <- [case {amqqueue:get_type(Q), Name(Q)} of
                  {rabbit_quorum_queue, _} -> rabbit_quorum_queue:add_member(Q, Node);
                  {rabbit_stream_queue, [Host, N]} -> rabbit_stream_queue:add_replica(Host, N, Node)
                end], Reply =/= ok]"
              ask "rabbit_runtime_parameters:clear_global(Note, <<\"kbheal\">>)" > /dev/null
            }
            case $$action in
              connect) is ask "net_adm:ping(Node) =:= pong" || [[ $$0 == *-check ]] || fail "$$instance does not answer." ;;
              copies)
                require_none "Only $$instance has these classic queues" "[Name(Q) || Q <- Queues,
                  amqqueue:get_type(Q) =:= rabbit_classic_queue, amqqueue:qnode(Q) =:= Node]"
                require_none "These queues have no majority without $$instance" "[Name(Q) || Q <- Own,
                  2 * length(Members(Q) -- Others) >= length(Members(Q))]"
                require_none "These exchanges keep delayed messages on one node" "[element(2, X) || X <- rabbit_exchange:list(),
                  element(3, X) =:= 'x-delayed-message']"
                ;;
              forget) forget ;;
              join) join ;;
              membership)
                require_none "This node has not joined" "[Node || Noted =/= not_found orelse not lists:member(Node, rabbit_nodes:list_running())]"
                require_none "$$instance has not caught up on these queues" "begin
                  Progress = fun(Q, N) -> case {amqqueue:get_type(Q), Name(Q)} of
                    {rabbit_quorum_queue, _} ->
                      Metrics = ra:key_metrics({element(1, amqqueue:get_pid(Q)), N}),
                      {maps:get(last_applied, Metrics, -2), maps:get(commit_index, Metrics, -2)};
                    {rabbit_stream_queue, [Host, Stream]} ->
                      Row = lists:append([R || R <- rabbit_stream_queue:status(Host, Stream), lists:member({node, N}, R)]),
                      {proplists:get_value(offset, Row, -2), proplists:get_value(committed_offset, Row, -2)}
                  end end,
                  Goals = [{Q, lists:max([-1 | [element(2, Progress(Q, N)) || N <- Members(Q), lists:member(N, Others)]])} || Q <- Own],
                  timer:sleep(2000),
                  [Name(Q) || {Q, Goal} <- Goals, element(1, Progress(Q, Node)) < Goal] end"
                ;;
              *) fail "There is no such action." ;;
            esac
          - kbheal-rabbitmq
          - membership
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
---
apiVersion: apps.kubeblocks.io/v1alpha1
kind: OpsDefinition
metadata:
  name: kbheal-rabbitmq-check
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
          description: The name of the pod in question.
          type: string
          pattern: ^[a-z0-9][-a-z0-9]*$
          maxLength: 63
        PEER:
          description: The name of the primary's pod, or of another healthy peer's. Without it the first action fails.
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
        containerName: "rabbitmq"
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
            action=$$1 instance=$$4
            host_of "$$2" "$$3" "$$4" > /dev/null
            host_of "$$2" "$$3" "$$5" > /dev/null
            [[ $$4 != "$$5" ]] || fail "A node cannot vouch for itself."
            node=$${RABBITMQ_NODENAME/$$HOSTNAME/$$4}
            peer=$${RABBITMQ_NODENAME/$$HOSTNAME/$$5}
            [[ $$node != "$$peer" ]] || fail "The nodes are not named after their pods."
            control() {
              timeout 150 rabbitmqctl --quiet --node "$$@"
            }
            ask() {
              control "$$peer" eval "
                true = rabbit:is_running(),
                Node = '$$node', Note = 'kbheal-forgot-$$instance',
                IsMember = lists:member(Node, rabbit_nodes:list_members()),
                Others = rabbit_nodes:list_running() -- [Node],
                Queues = rabbit_db_queue:get_all_durable(),
                Name = fun(Q) -> {resource, Host, queue, N} = amqqueue:get_name(Q), [Host, N] end,
                Members = fun(Q) -> maps:get(nodes, amqqueue:get_type_state(Q), []) end,
                Own = [Q || Q <- Queues, lists:member(Node, Members(Q))],
                Noted = rabbit_runtime_parameters:value_global(Note),
                $$1."
            }
            is() {
              local answer
              answer=$$("$$@") || true
              [[ $$answer == @(true|false) ]] || fail "A node has given no answer."
              $$answer
            }
            require_none() {
              local found
              found=$$(ask "lists:sublist($$2, 3)")
              [[ $$found == '[]' ]] || fail "$$1: $$found"
            }
            forget() {
              require_none "This node still answers" "[Node || IsMember, net_adm:ping(Node) =:= pong]"
              ask "[rabbit_runtime_parameters:set_global(Note, lists:map(Name, Own), <<\"kbheal\">>) || Noted =:= not_found, IsMember]" > /dev/null
              ! is ask IsMember || control "$$peer" forget_cluster_node "$$node"
              require_none "These queues still count on it" "begin
                [{rabbit_quorum_queue:shrink_all(Node), rabbit_stream_queue:delete_all_replicas(Node)} || Own =/= []],
                [Name(Q) || Q <- rabbit_db_queue:get_all_durable(), lists:member(Node, Members(Q))] end"
            }
            enter_the_cluster() {
              if is control "$$node" eval "rabbit:is_running()."; then
                control "$$node" suspend_listeners
                control "$$node" close_all_connections "This node is joining its cluster."
                is control "$$node" eval "[] =:= [Q || Q <- rabbit_amqqueue:list(), rabbit_amqqueue:info(Q, [messages]) =/= [{messages, 0}]]." ||
                  fail "$$instance has taken messages while it was alone."
                control "$$node" stop_app
              fi
              control "$$node" reset
              control "$$node" join_cluster "$$peer"
            }
            join() {
              is ask "Noted =/= not_found" || return 0
              ! is control "$$node" eval "rabbit:is_booting()." || fail "$$instance is still starting."
              is ask IsMember || enter_the_cluster
              control "$$node" start_app
              require_none "These queues have refused it" "[{Name(Q), Reply} || Q <- Queues -- Own, Members(Q) =/= [],
                lists:member(Name(Q), Noted) orelse length(Members(Q)) rem 2 =:= 0,
                Reply <- [case {amqqueue:get_type(Q), Name(Q)} of
                  {rabbit_quorum_queue, _} -> rabbit_quorum_queue:add_member(Q, Node);
                  {rabbit_stream_queue, [Host, N]} -> rabbit_stream_queue:add_replica(Host, N, Node)
                end], Reply =/= ok]"
              ask "rabbit_runtime_parameters:clear_global(Note, <<\"kbheal\">>)" > /dev/null
            }
            case $$action in
              connect) is ask "net_adm:ping(Node) =:= pong" || [[ $$0 == *-check ]] || fail "$$instance does not answer." ;;
              copies)
                require_none "Only $$instance has these classic queues" "[Name(Q) || Q <- Queues,
                  amqqueue:get_type(Q) =:= rabbit_classic_queue, amqqueue:qnode(Q) =:= Node]"
                require_none "These queues have no majority without $$instance" "[Name(Q) || Q <- Own,
                  2 * length(Members(Q) -- Others) >= length(Members(Q))]"
                require_none "These exchanges keep delayed messages on one node" "[element(2, X) || X <- rabbit_exchange:list(),
                  element(3, X) =:= 'x-delayed-message']"
                ;;
              forget) forget ;;
              join) join ;;
              membership)
                require_none "This node has not joined" "[Node || Noted =/= not_found orelse not lists:member(Node, rabbit_nodes:list_running())]"
                require_none "$$instance has not caught up on these queues" "begin
                  Progress = fun(Q, N) -> case {amqqueue:get_type(Q), Name(Q)} of
                    {rabbit_quorum_queue, _} ->
                      Metrics = ra:key_metrics({element(1, amqqueue:get_pid(Q)), N}),
                      {maps:get(last_applied, Metrics, -2), maps:get(commit_index, Metrics, -2)};
                    {rabbit_stream_queue, [Host, Stream]} ->
                      Row = lists:append([R || R <- rabbit_stream_queue:status(Host, Stream), lists:member({node, N}, R)]),
                      {proplists:get_value(offset, Row, -2), proplists:get_value(committed_offset, Row, -2)}
                  end end,
                  Goals = [{Q, lists:max([-1 | [element(2, Progress(Q, N)) || N <- Members(Q), lists:member(N, Others)]])} || Q <- Own],
                  timer:sleep(2000),
                  [Name(Q) || {Q, Goal} <- Goals, element(1, Progress(Q, Node)) < Goal] end"
                ;;
              *) fail "There is no such action." ;;
            esac
          - kbheal-rabbitmq-check
          - connect
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
    - name: copies
      failurePolicy: Fail
      parameters: [INSTANCE, PEER]
      exec:
        podInfoExtractorName: any
        containerName: "rabbitmq"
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
            action=$$1 instance=$$4
            host_of "$$2" "$$3" "$$4" > /dev/null
            host_of "$$2" "$$3" "$$5" > /dev/null
            [[ $$4 != "$$5" ]] || fail "A node cannot vouch for itself."
            node=$${RABBITMQ_NODENAME/$$HOSTNAME/$$4}
            peer=$${RABBITMQ_NODENAME/$$HOSTNAME/$$5}
            [[ $$node != "$$peer" ]] || fail "The nodes are not named after their pods."
            control() {
              timeout 150 rabbitmqctl --quiet --node "$$@"
            }
            ask() {
              control "$$peer" eval "
                true = rabbit:is_running(),
                Node = '$$node', Note = 'kbheal-forgot-$$instance',
                IsMember = lists:member(Node, rabbit_nodes:list_members()),
                Others = rabbit_nodes:list_running() -- [Node],
                Queues = rabbit_db_queue:get_all_durable(),
                Name = fun(Q) -> {resource, Host, queue, N} = amqqueue:get_name(Q), [Host, N] end,
                Members = fun(Q) -> maps:get(nodes, amqqueue:get_type_state(Q), []) end,
                Own = [Q || Q <- Queues, lists:member(Node, Members(Q))],
                Noted = rabbit_runtime_parameters:value_global(Note),
                $$1."
            }
            is() {
              local answer
              answer=$$("$$@") || true
              [[ $$answer == @(true|false) ]] || fail "A node has given no answer."
              $$answer
            }
            require_none() {
              local found
              found=$$(ask "lists:sublist($$2, 3)")
              [[ $$found == '[]' ]] || fail "$$1: $$found"
            }
            forget() {
              require_none "This node still answers" "[Node || IsMember, net_adm:ping(Node) =:= pong]"
              ask "[rabbit_runtime_parameters:set_global(Note, lists:map(Name, Own), <<\"kbheal\">>) || Noted =:= not_found, IsMember]" > /dev/null
              ! is ask IsMember || control "$$peer" forget_cluster_node "$$node"
              require_none "These queues still count on it" "begin
                [{rabbit_quorum_queue:shrink_all(Node), rabbit_stream_queue:delete_all_replicas(Node)} || Own =/= []],
                [Name(Q) || Q <- rabbit_db_queue:get_all_durable(), lists:member(Node, Members(Q))] end"
            }
            enter_the_cluster() {
              if is control "$$node" eval "rabbit:is_running()."; then
                control "$$node" suspend_listeners
                control "$$node" close_all_connections "This node is joining its cluster."
                is control "$$node" eval "[] =:= [Q || Q <- rabbit_amqqueue:list(), rabbit_amqqueue:info(Q, [messages]) =/= [{messages, 0}]]." ||
                  fail "$$instance has taken messages while it was alone."
                control "$$node" stop_app
              fi
              control "$$node" reset
              control "$$node" join_cluster "$$peer"
            }
            join() {
              is ask "Noted =/= not_found" || return 0
              ! is control "$$node" eval "rabbit:is_booting()." || fail "$$instance is still starting."
              is ask IsMember || enter_the_cluster
              control "$$node" start_app
              require_none "These queues have refused it" "[{Name(Q), Reply} || Q <- Queues -- Own, Members(Q) =/= [],
                lists:member(Name(Q), Noted) orelse length(Members(Q)) rem 2 =:= 0,
                Reply <- [case {amqqueue:get_type(Q), Name(Q)} of
                  {rabbit_quorum_queue, _} -> rabbit_quorum_queue:add_member(Q, Node);
                  {rabbit_stream_queue, [Host, N]} -> rabbit_stream_queue:add_replica(Host, N, Node)
                end], Reply =/= ok]"
              ask "rabbit_runtime_parameters:clear_global(Note, <<\"kbheal\">>)" > /dev/null
            }
            case $$action in
              connect) is ask "net_adm:ping(Node) =:= pong" || [[ $$0 == *-check ]] || fail "$$instance does not answer." ;;
              copies)
                require_none "Only $$instance has these classic queues" "[Name(Q) || Q <- Queues,
                  amqqueue:get_type(Q) =:= rabbit_classic_queue, amqqueue:qnode(Q) =:= Node]"
                require_none "These queues have no majority without $$instance" "[Name(Q) || Q <- Own,
                  2 * length(Members(Q) -- Others) >= length(Members(Q))]"
                require_none "These exchanges keep delayed messages on one node" "[element(2, X) || X <- rabbit_exchange:list(),
                  element(3, X) =:= 'x-delayed-message']"
                ;;
              forget) forget ;;
              join) join ;;
              membership)
                require_none "This node has not joined" "[Node || Noted =/= not_found orelse not lists:member(Node, rabbit_nodes:list_running())]"
                require_none "$$instance has not caught up on these queues" "begin
                  Progress = fun(Q, N) -> case {amqqueue:get_type(Q), Name(Q)} of
                    {rabbit_quorum_queue, _} ->
                      Metrics = ra:key_metrics({element(1, amqqueue:get_pid(Q)), N}),
                      {maps:get(last_applied, Metrics, -2), maps:get(commit_index, Metrics, -2)};
                    {rabbit_stream_queue, [Host, Stream]} ->
                      Row = lists:append([R || R <- rabbit_stream_queue:status(Host, Stream), lists:member({node, N}, R)]),
                      {proplists:get_value(offset, Row, -2), proplists:get_value(committed_offset, Row, -2)}
                  end end,
                  Goals = [{Q, lists:max([-1 | [element(2, Progress(Q, N)) || N <- Members(Q), lists:member(N, Others)]])} || Q <- Own],
                  timer:sleep(2000),
                  [Name(Q) || {Q, Goal} <- Goals, element(1, Progress(Q, Node)) < Goal] end"
                ;;
              *) fail "There is no such action." ;;
            esac
          - kbheal-rabbitmq-check
          - copies
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
---
apiVersion: apps.kubeblocks.io/v1alpha1
kind: OpsDefinition
metadata:
  name: kbheal-rabbitmq-forget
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
          description: The name of the pod in question.
          type: string
          pattern: ^[a-z0-9][-a-z0-9]*$
          maxLength: 63
        PEER:
          description: The name of the primary's pod, or of another healthy peer's. Without it the first action fails.
          type: string
          pattern: ^[a-z0-9][-a-z0-9]*$
          maxLength: 63
  podInfoExtractors:
    - name: any
      podSelector: {multiPodSelectionPolicy: Any}
  actions:
    - name: forget
      failurePolicy: Fail
      parameters: [INSTANCE, PEER]
      exec:
        podInfoExtractorName: any
        containerName: "rabbitmq"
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
            action=$$1 instance=$$4
            host_of "$$2" "$$3" "$$4" > /dev/null
            host_of "$$2" "$$3" "$$5" > /dev/null
            [[ $$4 != "$$5" ]] || fail "A node cannot vouch for itself."
            node=$${RABBITMQ_NODENAME/$$HOSTNAME/$$4}
            peer=$${RABBITMQ_NODENAME/$$HOSTNAME/$$5}
            [[ $$node != "$$peer" ]] || fail "The nodes are not named after their pods."
            control() {
              timeout 150 rabbitmqctl --quiet --node "$$@"
            }
            ask() {
              control "$$peer" eval "
                true = rabbit:is_running(),
                Node = '$$node', Note = 'kbheal-forgot-$$instance',
                IsMember = lists:member(Node, rabbit_nodes:list_members()),
                Others = rabbit_nodes:list_running() -- [Node],
                Queues = rabbit_db_queue:get_all_durable(),
                Name = fun(Q) -> {resource, Host, queue, N} = amqqueue:get_name(Q), [Host, N] end,
                Members = fun(Q) -> maps:get(nodes, amqqueue:get_type_state(Q), []) end,
                Own = [Q || Q <- Queues, lists:member(Node, Members(Q))],
                Noted = rabbit_runtime_parameters:value_global(Note),
                $$1."
            }
            is() {
              local answer
              answer=$$("$$@") || true
              [[ $$answer == @(true|false) ]] || fail "A node has given no answer."
              $$answer
            }
            require_none() {
              local found
              found=$$(ask "lists:sublist($$2, 3)")
              [[ $$found == '[]' ]] || fail "$$1: $$found"
            }
            forget() {
              require_none "This node still answers" "[Node || IsMember, net_adm:ping(Node) =:= pong]"
              ask "[rabbit_runtime_parameters:set_global(Note, lists:map(Name, Own), <<\"kbheal\">>) || Noted =:= not_found, IsMember]" > /dev/null
              ! is ask IsMember || control "$$peer" forget_cluster_node "$$node"
              require_none "These queues still count on it" "begin
                [{rabbit_quorum_queue:shrink_all(Node), rabbit_stream_queue:delete_all_replicas(Node)} || Own =/= []],
                [Name(Q) || Q <- rabbit_db_queue:get_all_durable(), lists:member(Node, Members(Q))] end"
            }
            enter_the_cluster() {
              if is control "$$node" eval "rabbit:is_running()."; then
                control "$$node" suspend_listeners
                control "$$node" close_all_connections "This node is joining its cluster."
                is control "$$node" eval "[] =:= [Q || Q <- rabbit_amqqueue:list(), rabbit_amqqueue:info(Q, [messages]) =/= [{messages, 0}]]." ||
                  fail "$$instance has taken messages while it was alone."
                control "$$node" stop_app
              fi
              control "$$node" reset
              control "$$node" join_cluster "$$peer"
            }
            join() {
              is ask "Noted =/= not_found" || return 0
              ! is control "$$node" eval "rabbit:is_booting()." || fail "$$instance is still starting."
              is ask IsMember || enter_the_cluster
              control "$$node" start_app
              require_none "These queues have refused it" "[{Name(Q), Reply} || Q <- Queues -- Own, Members(Q) =/= [],
                lists:member(Name(Q), Noted) orelse length(Members(Q)) rem 2 =:= 0,
                Reply <- [case {amqqueue:get_type(Q), Name(Q)} of
                  {rabbit_quorum_queue, _} -> rabbit_quorum_queue:add_member(Q, Node);
                  {rabbit_stream_queue, [Host, N]} -> rabbit_stream_queue:add_replica(Host, N, Node)
                end], Reply =/= ok]"
              ask "rabbit_runtime_parameters:clear_global(Note, <<\"kbheal\">>)" > /dev/null
            }
            case $$action in
              connect) is ask "net_adm:ping(Node) =:= pong" || [[ $$0 == *-check ]] || fail "$$instance does not answer." ;;
              copies)
                require_none "Only $$instance has these classic queues" "[Name(Q) || Q <- Queues,
                  amqqueue:get_type(Q) =:= rabbit_classic_queue, amqqueue:qnode(Q) =:= Node]"
                require_none "These queues have no majority without $$instance" "[Name(Q) || Q <- Own,
                  2 * length(Members(Q) -- Others) >= length(Members(Q))]"
                require_none "These exchanges keep delayed messages on one node" "[element(2, X) || X <- rabbit_exchange:list(),
                  element(3, X) =:= 'x-delayed-message']"
                ;;
              forget) forget ;;
              join) join ;;
              membership)
                require_none "This node has not joined" "[Node || Noted =/= not_found orelse not lists:member(Node, rabbit_nodes:list_running())]"
                require_none "$$instance has not caught up on these queues" "begin
                  Progress = fun(Q, N) -> case {amqqueue:get_type(Q), Name(Q)} of
                    {rabbit_quorum_queue, _} ->
                      Metrics = ra:key_metrics({element(1, amqqueue:get_pid(Q)), N}),
                      {maps:get(last_applied, Metrics, -2), maps:get(commit_index, Metrics, -2)};
                    {rabbit_stream_queue, [Host, Stream]} ->
                      Row = lists:append([R || R <- rabbit_stream_queue:status(Host, Stream), lists:member({node, N}, R)]),
                      {proplists:get_value(offset, Row, -2), proplists:get_value(committed_offset, Row, -2)}
                  end end,
                  Goals = [{Q, lists:max([-1 | [element(2, Progress(Q, N)) || N <- Members(Q), lists:member(N, Others)]])} || Q <- Own],
                  timer:sleep(2000),
                  [Name(Q) || {Q, Goal} <- Goals, element(1, Progress(Q, Node)) < Goal] end"
                ;;
              *) fail "There is no such action." ;;
            esac
          - kbheal-rabbitmq-forget
          - forget
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
---
apiVersion: apps.kubeblocks.io/v1alpha1
kind: OpsDefinition
metadata:
  name: kbheal-rabbitmq-join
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
          description: The name of the pod in question.
          type: string
          pattern: ^[a-z0-9][-a-z0-9]*$
          maxLength: 63
        PEER:
          description: The name of the primary's pod, or of another healthy peer's. Without it the first action fails.
          type: string
          pattern: ^[a-z0-9][-a-z0-9]*$
          maxLength: 63
  podInfoExtractors:
    - name: any
      podSelector: {multiPodSelectionPolicy: Any}
  actions:
    - name: join
      failurePolicy: Fail
      parameters: [INSTANCE, PEER]
      exec:
        podInfoExtractorName: any
        containerName: "rabbitmq"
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
            action=$$1 instance=$$4
            host_of "$$2" "$$3" "$$4" > /dev/null
            host_of "$$2" "$$3" "$$5" > /dev/null
            [[ $$4 != "$$5" ]] || fail "A node cannot vouch for itself."
            node=$${RABBITMQ_NODENAME/$$HOSTNAME/$$4}
            peer=$${RABBITMQ_NODENAME/$$HOSTNAME/$$5}
            [[ $$node != "$$peer" ]] || fail "The nodes are not named after their pods."
            control() {
              timeout 150 rabbitmqctl --quiet --node "$$@"
            }
            ask() {
              control "$$peer" eval "
                true = rabbit:is_running(),
                Node = '$$node', Note = 'kbheal-forgot-$$instance',
                IsMember = lists:member(Node, rabbit_nodes:list_members()),
                Others = rabbit_nodes:list_running() -- [Node],
                Queues = rabbit_db_queue:get_all_durable(),
                Name = fun(Q) -> {resource, Host, queue, N} = amqqueue:get_name(Q), [Host, N] end,
                Members = fun(Q) -> maps:get(nodes, amqqueue:get_type_state(Q), []) end,
                Own = [Q || Q <- Queues, lists:member(Node, Members(Q))],
                Noted = rabbit_runtime_parameters:value_global(Note),
                $$1."
            }
            is() {
              local answer
              answer=$$("$$@") || true
              [[ $$answer == @(true|false) ]] || fail "A node has given no answer."
              $$answer
            }
            require_none() {
              local found
              found=$$(ask "lists:sublist($$2, 3)")
              [[ $$found == '[]' ]] || fail "$$1: $$found"
            }
            forget() {
              require_none "This node still answers" "[Node || IsMember, net_adm:ping(Node) =:= pong]"
              ask "[rabbit_runtime_parameters:set_global(Note, lists:map(Name, Own), <<\"kbheal\">>) || Noted =:= not_found, IsMember]" > /dev/null
              ! is ask IsMember || control "$$peer" forget_cluster_node "$$node"
              require_none "These queues still count on it" "begin
                [{rabbit_quorum_queue:shrink_all(Node), rabbit_stream_queue:delete_all_replicas(Node)} || Own =/= []],
                [Name(Q) || Q <- rabbit_db_queue:get_all_durable(), lists:member(Node, Members(Q))] end"
            }
            enter_the_cluster() {
              if is control "$$node" eval "rabbit:is_running()."; then
                control "$$node" suspend_listeners
                control "$$node" close_all_connections "This node is joining its cluster."
                is control "$$node" eval "[] =:= [Q || Q <- rabbit_amqqueue:list(), rabbit_amqqueue:info(Q, [messages]) =/= [{messages, 0}]]." ||
                  fail "$$instance has taken messages while it was alone."
                control "$$node" stop_app
              fi
              control "$$node" reset
              control "$$node" join_cluster "$$peer"
            }
            join() {
              is ask "Noted =/= not_found" || return 0
              ! is control "$$node" eval "rabbit:is_booting()." || fail "$$instance is still starting."
              is ask IsMember || enter_the_cluster
              control "$$node" start_app
              require_none "These queues have refused it" "[{Name(Q), Reply} || Q <- Queues -- Own, Members(Q) =/= [],
                lists:member(Name(Q), Noted) orelse length(Members(Q)) rem 2 =:= 0,
                Reply <- [case {amqqueue:get_type(Q), Name(Q)} of
                  {rabbit_quorum_queue, _} -> rabbit_quorum_queue:add_member(Q, Node);
                  {rabbit_stream_queue, [Host, N]} -> rabbit_stream_queue:add_replica(Host, N, Node)
                end], Reply =/= ok]"
              ask "rabbit_runtime_parameters:clear_global(Note, <<\"kbheal\">>)" > /dev/null
            }
            case $$action in
              connect) is ask "net_adm:ping(Node) =:= pong" || [[ $$0 == *-check ]] || fail "$$instance does not answer." ;;
              copies)
                require_none "Only $$instance has these classic queues" "[Name(Q) || Q <- Queues,
                  amqqueue:get_type(Q) =:= rabbit_classic_queue, amqqueue:qnode(Q) =:= Node]"
                require_none "These queues have no majority without $$instance" "[Name(Q) || Q <- Own,
                  2 * length(Members(Q) -- Others) >= length(Members(Q))]"
                require_none "These exchanges keep delayed messages on one node" "[element(2, X) || X <- rabbit_exchange:list(),
                  element(3, X) =:= 'x-delayed-message']"
                ;;
              forget) forget ;;
              join) join ;;
              membership)
                require_none "This node has not joined" "[Node || Noted =/= not_found orelse not lists:member(Node, rabbit_nodes:list_running())]"
                require_none "$$instance has not caught up on these queues" "begin
                  Progress = fun(Q, N) -> case {amqqueue:get_type(Q), Name(Q)} of
                    {rabbit_quorum_queue, _} ->
                      Metrics = ra:key_metrics({element(1, amqqueue:get_pid(Q)), N}),
                      {maps:get(last_applied, Metrics, -2), maps:get(commit_index, Metrics, -2)};
                    {rabbit_stream_queue, [Host, Stream]} ->
                      Row = lists:append([R || R <- rabbit_stream_queue:status(Host, Stream), lists:member({node, N}, R)]),
                      {proplists:get_value(offset, Row, -2), proplists:get_value(committed_offset, Row, -2)}
                  end end,
                  Goals = [{Q, lists:max([-1 | [element(2, Progress(Q, N)) || N <- Members(Q), lists:member(N, Others)]])} || Q <- Own],
                  timer:sleep(2000),
                  [Name(Q) || {Q, Goal} <- Goals, element(1, Progress(Q, Node)) < Goal] end"
                ;;
              *) fail "There is no such action." ;;
            esac
          - kbheal-rabbitmq-join
          - join
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
---
apiVersion: apps.kubeblocks.io/v1alpha1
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
          description: The name of the pod in question.
          type: string
          pattern: ^[a-z0-9][-a-z0-9]*$
          maxLength: 63
        PEER:
          description: The name of the primary's pod, or of another healthy peer's. Without it the first action fails.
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
---
apiVersion: apps.kubeblocks.io/v1alpha1
kind: OpsDefinition
metadata:
  name: kbheal-redis-restored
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
          description: The name of the pod in question.
          type: string
          pattern: ^[a-z0-9][-a-z0-9]*$
          maxLength: 63
        PEER:
          description: The name of the primary's pod, or of another healthy peer's. Without it the first action fails.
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
            action=$$1 query=$${KBHEAL_QUERY:-}
            [[ $$2 == kbtrial-* ]] || fail "This is no trial cluster."
            postgresql() {
              PGDATABASE=$${2:-postgres} psql --no-psqlrc --quiet --no-align --tuples-only --set ON_ERROR_STOP=1 \
                --host "$${PGHOST:-127.0.0.1}" <<< "SET default_transaction_read_only = on; $$1"
            }
            postgresql_has_rows() {
              local databases database
              databases=$$(postgresql "SELECT datname FROM pg_database WHERE datallowconn AND NOT datistemplate") || return
              while read -r database; do
                postgresql "SELECT format('SELECT 1 FROM ONLY %s LIMIT 1', oid::regclass) FROM pg_class
                  WHERE relkind = 'r' AND oid >= 16384 AND relname <> 'kb_health_check' AND pg_relation_size(oid) > 0
                  AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = pg_class.oid AND deptype = 'e')
                  ORDER BY pg_relation_size(oid) DESC LIMIT 100 \\gexec" "$$database"
              done <<< "$$databases"
            }
            postgresql_reached_its_time() {
              local reason
              while read -r reason; do
                (($$(date -d "$$reason" +%s) < $$(date -d "$$KBHEAL_RECOVERS_TO" +%s))) || return 0
              done < <(sed -n 's/.*\tbefore \([0-9]\{4\}-\)/\1/p' "$$PGROOT"/data/pg_wal/*.history)
              return 1
            }
            mysql_says() {
              MYSQL_PWD=$${MYSQL_ROOT_PASSWORD:-} mysql --no-defaults --protocol=TCP --user="$${MYSQL_ROOT_USER:-root}" \
                --host="$${MYSQL_HOST:-127.0.0.1}" --port="$${SERVICE_PORT:-3306}" --batch --raw --skip-column-names $${2:+"--database=$$2"} <<< "$$1"
            }
            mysql_has_rows() {
              local statements
              statements=$$(mysql_says "SELECT CONCAT('SELECT 1 FROM ', sys.quote_identifier(table_schema), '.', sys.quote_identifier(table_name), ' LIMIT 1;')
                FROM information_schema.tables WHERE table_type = 'BASE TABLE' AND table_name <> 'kb_health_check'
                AND table_schema NOT IN ('mysql', 'sys', 'performance_schema') ORDER BY table_rows DESC LIMIT 1000") || return
              mysql_says "$$statements"
            }
            redis_says() {
              REDISCLI_AUTH=$${REDIS_DEFAULT_PASSWORD:-} redis-cli -h "$${REDIS_HOST:-127.0.0.1}" -p "$${SERVICE_PORT:-6379}" -n "$${KBHEAL_DATABASE:-0}" <<< "$$1"
            }
            case $$0:$$action in
              *:connect) ;;
              *-postgresql-*:recoverable)
                [[ $${KBHEAL_RECOVERS_TO:-} ]] || exit 0
                ! grep -qs 'recovery ended before configured recovery target was reached' "$$PGROOT"/pg_log/* || fail "A log is missing."
                [[ $$(postgresql "SELECT pg_is_in_recovery()" 2> /dev/null) != f ]] || postgresql_reached_its_time || fail "A log is missing."
                ;;
              *:rows)
                case $$0:$${query:+own} in
                  *-postgresql-*:own) found=$$(postgresql "$$query" "$${KBHEAL_DATABASE:-}") ;;
                  *-postgresql-*) found=$$(postgresql_has_rows) ;;
                  *-mysql-*:own) found=$$(mysql_says "$$query" "$${KBHEAL_DATABASE:-}") ;;
                  *-mysql-*) found=$$(mysql_has_rows) ;;
                  *:own) found=$$(redis_says "$$query") ;;
                  *) found=$$(redis_says "INFO keyspace" | sed -n 's/^db[0-9]*:keys=\([0-9]*\).*/\1/p') ;;
                esac
                [[ $${found%%[$$'\n\t|']*} =~ ^(t|true|[0-9]*\.?[0-9]*[1-9][0-9]*\.?[0-9]*)$$ ]] || fail "The data is not there."
                ;;
              *) fail "There is no such action." ;;
            esac
          - kbheal-redis-restored
          - connect
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
    - name: rows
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
            action=$$1 query=$${KBHEAL_QUERY:-}
            [[ $$2 == kbtrial-* ]] || fail "This is no trial cluster."
            postgresql() {
              PGDATABASE=$${2:-postgres} psql --no-psqlrc --quiet --no-align --tuples-only --set ON_ERROR_STOP=1 \
                --host "$${PGHOST:-127.0.0.1}" <<< "SET default_transaction_read_only = on; $$1"
            }
            postgresql_has_rows() {
              local databases database
              databases=$$(postgresql "SELECT datname FROM pg_database WHERE datallowconn AND NOT datistemplate") || return
              while read -r database; do
                postgresql "SELECT format('SELECT 1 FROM ONLY %s LIMIT 1', oid::regclass) FROM pg_class
                  WHERE relkind = 'r' AND oid >= 16384 AND relname <> 'kb_health_check' AND pg_relation_size(oid) > 0
                  AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = pg_class.oid AND deptype = 'e')
                  ORDER BY pg_relation_size(oid) DESC LIMIT 100 \\gexec" "$$database"
              done <<< "$$databases"
            }
            postgresql_reached_its_time() {
              local reason
              while read -r reason; do
                (($$(date -d "$$reason" +%s) < $$(date -d "$$KBHEAL_RECOVERS_TO" +%s))) || return 0
              done < <(sed -n 's/.*\tbefore \([0-9]\{4\}-\)/\1/p' "$$PGROOT"/data/pg_wal/*.history)
              return 1
            }
            mysql_says() {
              MYSQL_PWD=$${MYSQL_ROOT_PASSWORD:-} mysql --no-defaults --protocol=TCP --user="$${MYSQL_ROOT_USER:-root}" \
                --host="$${MYSQL_HOST:-127.0.0.1}" --port="$${SERVICE_PORT:-3306}" --batch --raw --skip-column-names $${2:+"--database=$$2"} <<< "$$1"
            }
            mysql_has_rows() {
              local statements
              statements=$$(mysql_says "SELECT CONCAT('SELECT 1 FROM ', sys.quote_identifier(table_schema), '.', sys.quote_identifier(table_name), ' LIMIT 1;')
                FROM information_schema.tables WHERE table_type = 'BASE TABLE' AND table_name <> 'kb_health_check'
                AND table_schema NOT IN ('mysql', 'sys', 'performance_schema') ORDER BY table_rows DESC LIMIT 1000") || return
              mysql_says "$$statements"
            }
            redis_says() {
              REDISCLI_AUTH=$${REDIS_DEFAULT_PASSWORD:-} redis-cli -h "$${REDIS_HOST:-127.0.0.1}" -p "$${SERVICE_PORT:-6379}" -n "$${KBHEAL_DATABASE:-0}" <<< "$$1"
            }
            case $$0:$$action in
              *:connect) ;;
              *-postgresql-*:recoverable)
                [[ $${KBHEAL_RECOVERS_TO:-} ]] || exit 0
                ! grep -qs 'recovery ended before configured recovery target was reached' "$$PGROOT"/pg_log/* || fail "A log is missing."
                [[ $$(postgresql "SELECT pg_is_in_recovery()" 2> /dev/null) != f ]] || postgresql_reached_its_time || fail "A log is missing."
                ;;
              *:rows)
                case $$0:$${query:+own} in
                  *-postgresql-*:own) found=$$(postgresql "$$query" "$${KBHEAL_DATABASE:-}") ;;
                  *-postgresql-*) found=$$(postgresql_has_rows) ;;
                  *-mysql-*:own) found=$$(mysql_says "$$query" "$${KBHEAL_DATABASE:-}") ;;
                  *-mysql-*) found=$$(mysql_has_rows) ;;
                  *:own) found=$$(redis_says "$$query") ;;
                  *) found=$$(redis_says "INFO keyspace" | sed -n 's/^db[0-9]*:keys=\([0-9]*\).*/\1/p') ;;
                esac
                [[ $${found%%[$$'\n\t|']*} =~ ^(t|true|[0-9]*\.?[0-9]*[1-9][0-9]*\.?[0-9]*)$$ ]] || fail "The data is not there."
                ;;
              *) fail "There is no such action." ;;
            esac
          - kbheal-redis-restored
          - rows
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
---
apiVersion: apps.kubeblocks.io/v1alpha1
kind: OpsDefinition
metadata:
  name: kbheal-sentinel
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
          description: The name of the pod in question.
          type: string
          pattern: ^[a-z0-9][-a-z0-9]*$
          maxLength: 63
        PEER:
          description: The name of the primary's pod, or of another healthy peer's. Without it the first action fails.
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
            peer=$$(host_of "$$2" "$$3" "$$5")
            [[ $$host != "$$peer" ]] || fail "A Sentinel cannot vouch for itself."
            options=(-p "$${SENTINEL_SERVICE_PORT:-26379}")
            [[ $${TLS_ENABLED:-} != true ]] || options+=(--tls --insecure)
            [[ -z $${SENTINEL_PASSWORD:-} ]] || export REDISCLI_AUTH=$$SENTINEL_PASSWORD
            ask() {
              timeout 10 redis-cli -h "$$1" "$${options[@]}" "$${@:2}" | tr -d '\r'
            }
            field() {
              awk -v name="$$1" 'NF == 0 && NR % 2 { next } previous == name && NR % 2 == 0 { print } { previous = $$0 }'
            }
            about() {
              ask "$$1" SENTINEL MASTER "$$name" | field "$$2"
            }
            settings_of() {
              for setting in down-after-milliseconds failover-timeout parallel-syncs; do
                echo "SENTINEL SET $$name $$setting $$(about "$$1" "$$setting")"
              done
            }
            others_of() {
              ask "$$1" SENTINEL SENTINELS "$$name" | awk 'last == "runid" { id = $$0 } last == "flags" && !/down/ { print id } { last = $$0 }'
            }
            [[ $$(ask "$$peer" PING) == PONG ]] || fail "$$peer did not accept the login."
            mapfile -t names < <(ask "$$peer" SENTINEL MASTERS | field name)
            case $$action in
              connect)
                [[ $$0 == *-check || $$(ask "$$host" PING) == PONG ]] || fail "$$host did not accept the login."
                ;;
              copies)
                (($${#names[@]})) || fail "$$peer watches no primary."
                ;;
              join)
                [[ $${CURRENT_POD_NAME:-$$HOSTNAME} == "$$5" ]] || exit 0
                file=$$(ask "$$peer" INFO server | sed -n 's/^config_file://p')
                for name in "$${names[@]}"; do
                  known=$$(about "$$host" num-other-sentinels)
                  [[ $${known:-0} == 0 || -z $$(about "$$host" runid) || $$(settings_of "$$host") != "$$(settings_of "$$peer")" ]] || continue
                  [[ $$(about "$$peer" flags) == master ]] || fail "$$peer does not find the primary of $$name well."
                  {
                    [[ -z $$known ]] || echo "SENTINEL REMOVE $$name"
                    echo "SENTINEL MONITOR $$name $$(about "$$peer" ip) $$(about "$$peer" port) $$(about "$$peer" quorum)"
                    settings_of "$$peer"
                    sed -nE "s/^sentinel (auth-user|auth-pass) $$name /\1 /p" "$$file" | while read -r setting value; do
                      [[ $$value == \"*\" ]] || value="'$${value//\'/\\\'}'"
                      echo "SENTINEL SET $$name $$setting $$value"
                    done
                  } | ask "$$host" | awk '$$0 != "OK" { refused = 1 } END { exit refused || !NR }' || fail "$$host has refused a setting of $$name."
                done
                ;;
              membership)
                (($${#names[@]})) || fail "$$peer watches no primary."
                own_id=$$(ask "$$host" SENTINEL MYID)
                for name in "$${names[@]}"; do
                  [[ $$(about "$$host" flags) == master ]] || fail "$$host does not watch $$name, or cannot reach its primary."
                  [[ $$(about "$$host" runid) == "$$(about "$$peer" runid)" ]] || fail "$$host takes another server for the primary of $$name."
                  (($$(about "$$host" num-slaves) > 0 || $$(about "$$peer" num-slaves) == 0)) || fail "$$host knows no replica of $$name."
                  seen_by_host=$$( (others_of "$$host" && echo "$$own_id") | sort)
                  seen_by_peer=$$( (others_of "$$peer" && ask "$$peer" SENTINEL MYID) | sort)
                  [[ $$seen_by_host == "$$seen_by_peer" ]] || fail "$$host and $$peer do not see the same Sentinels."
                done
                ;;
              *) fail "There is no such action." ;;
            esac
          - kbheal-sentinel
          - connect
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
    - name: membership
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
            peer=$$(host_of "$$2" "$$3" "$$5")
            [[ $$host != "$$peer" ]] || fail "A Sentinel cannot vouch for itself."
            options=(-p "$${SENTINEL_SERVICE_PORT:-26379}")
            [[ $${TLS_ENABLED:-} != true ]] || options+=(--tls --insecure)
            [[ -z $${SENTINEL_PASSWORD:-} ]] || export REDISCLI_AUTH=$$SENTINEL_PASSWORD
            ask() {
              timeout 10 redis-cli -h "$$1" "$${options[@]}" "$${@:2}" | tr -d '\r'
            }
            field() {
              awk -v name="$$1" 'NF == 0 && NR % 2 { next } previous == name && NR % 2 == 0 { print } { previous = $$0 }'
            }
            about() {
              ask "$$1" SENTINEL MASTER "$$name" | field "$$2"
            }
            settings_of() {
              for setting in down-after-milliseconds failover-timeout parallel-syncs; do
                echo "SENTINEL SET $$name $$setting $$(about "$$1" "$$setting")"
              done
            }
            others_of() {
              ask "$$1" SENTINEL SENTINELS "$$name" | awk 'last == "runid" { id = $$0 } last == "flags" && !/down/ { print id } { last = $$0 }'
            }
            [[ $$(ask "$$peer" PING) == PONG ]] || fail "$$peer did not accept the login."
            mapfile -t names < <(ask "$$peer" SENTINEL MASTERS | field name)
            case $$action in
              connect)
                [[ $$0 == *-check || $$(ask "$$host" PING) == PONG ]] || fail "$$host did not accept the login."
                ;;
              copies)
                (($${#names[@]})) || fail "$$peer watches no primary."
                ;;
              join)
                [[ $${CURRENT_POD_NAME:-$$HOSTNAME} == "$$5" ]] || exit 0
                file=$$(ask "$$peer" INFO server | sed -n 's/^config_file://p')
                for name in "$${names[@]}"; do
                  known=$$(about "$$host" num-other-sentinels)
                  [[ $${known:-0} == 0 || -z $$(about "$$host" runid) || $$(settings_of "$$host") != "$$(settings_of "$$peer")" ]] || continue
                  [[ $$(about "$$peer" flags) == master ]] || fail "$$peer does not find the primary of $$name well."
                  {
                    [[ -z $$known ]] || echo "SENTINEL REMOVE $$name"
                    echo "SENTINEL MONITOR $$name $$(about "$$peer" ip) $$(about "$$peer" port) $$(about "$$peer" quorum)"
                    settings_of "$$peer"
                    sed -nE "s/^sentinel (auth-user|auth-pass) $$name /\1 /p" "$$file" | while read -r setting value; do
                      [[ $$value == \"*\" ]] || value="'$${value//\'/\\\'}'"
                      echo "SENTINEL SET $$name $$setting $$value"
                    done
                  } | ask "$$host" | awk '$$0 != "OK" { refused = 1 } END { exit refused || !NR }' || fail "$$host has refused a setting of $$name."
                done
                ;;
              membership)
                (($${#names[@]})) || fail "$$peer watches no primary."
                own_id=$$(ask "$$host" SENTINEL MYID)
                for name in "$${names[@]}"; do
                  [[ $$(about "$$host" flags) == master ]] || fail "$$host does not watch $$name, or cannot reach its primary."
                  [[ $$(about "$$host" runid) == "$$(about "$$peer" runid)" ]] || fail "$$host takes another server for the primary of $$name."
                  (($$(about "$$host" num-slaves) > 0 || $$(about "$$peer" num-slaves) == 0)) || fail "$$host knows no replica of $$name."
                  seen_by_host=$$( (others_of "$$host" && echo "$$own_id") | sort)
                  seen_by_peer=$$( (others_of "$$peer" && ask "$$peer" SENTINEL MYID) | sort)
                  [[ $$seen_by_host == "$$seen_by_peer" ]] || fail "$$host and $$peer do not see the same Sentinels."
                done
                ;;
              *) fail "There is no such action." ;;
            esac
          - kbheal-sentinel
          - membership
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
---
apiVersion: apps.kubeblocks.io/v1alpha1
kind: OpsDefinition
metadata:
  name: kbheal-sentinel-check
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
          description: The name of the pod in question.
          type: string
          pattern: ^[a-z0-9][-a-z0-9]*$
          maxLength: 63
        PEER:
          description: The name of the primary's pod, or of another healthy peer's. Without it the first action fails.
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
            peer=$$(host_of "$$2" "$$3" "$$5")
            [[ $$host != "$$peer" ]] || fail "A Sentinel cannot vouch for itself."
            options=(-p "$${SENTINEL_SERVICE_PORT:-26379}")
            [[ $${TLS_ENABLED:-} != true ]] || options+=(--tls --insecure)
            [[ -z $${SENTINEL_PASSWORD:-} ]] || export REDISCLI_AUTH=$$SENTINEL_PASSWORD
            ask() {
              timeout 10 redis-cli -h "$$1" "$${options[@]}" "$${@:2}" | tr -d '\r'
            }
            field() {
              awk -v name="$$1" 'NF == 0 && NR % 2 { next } previous == name && NR % 2 == 0 { print } { previous = $$0 }'
            }
            about() {
              ask "$$1" SENTINEL MASTER "$$name" | field "$$2"
            }
            settings_of() {
              for setting in down-after-milliseconds failover-timeout parallel-syncs; do
                echo "SENTINEL SET $$name $$setting $$(about "$$1" "$$setting")"
              done
            }
            others_of() {
              ask "$$1" SENTINEL SENTINELS "$$name" | awk 'last == "runid" { id = $$0 } last == "flags" && !/down/ { print id } { last = $$0 }'
            }
            [[ $$(ask "$$peer" PING) == PONG ]] || fail "$$peer did not accept the login."
            mapfile -t names < <(ask "$$peer" SENTINEL MASTERS | field name)
            case $$action in
              connect)
                [[ $$0 == *-check || $$(ask "$$host" PING) == PONG ]] || fail "$$host did not accept the login."
                ;;
              copies)
                (($${#names[@]})) || fail "$$peer watches no primary."
                ;;
              join)
                [[ $${CURRENT_POD_NAME:-$$HOSTNAME} == "$$5" ]] || exit 0
                file=$$(ask "$$peer" INFO server | sed -n 's/^config_file://p')
                for name in "$${names[@]}"; do
                  known=$$(about "$$host" num-other-sentinels)
                  [[ $${known:-0} == 0 || -z $$(about "$$host" runid) || $$(settings_of "$$host") != "$$(settings_of "$$peer")" ]] || continue
                  [[ $$(about "$$peer" flags) == master ]] || fail "$$peer does not find the primary of $$name well."
                  {
                    [[ -z $$known ]] || echo "SENTINEL REMOVE $$name"
                    echo "SENTINEL MONITOR $$name $$(about "$$peer" ip) $$(about "$$peer" port) $$(about "$$peer" quorum)"
                    settings_of "$$peer"
                    sed -nE "s/^sentinel (auth-user|auth-pass) $$name /\1 /p" "$$file" | while read -r setting value; do
                      [[ $$value == \"*\" ]] || value="'$${value//\'/\\\'}'"
                      echo "SENTINEL SET $$name $$setting $$value"
                    done
                  } | ask "$$host" | awk '$$0 != "OK" { refused = 1 } END { exit refused || !NR }' || fail "$$host has refused a setting of $$name."
                done
                ;;
              membership)
                (($${#names[@]})) || fail "$$peer watches no primary."
                own_id=$$(ask "$$host" SENTINEL MYID)
                for name in "$${names[@]}"; do
                  [[ $$(about "$$host" flags) == master ]] || fail "$$host does not watch $$name, or cannot reach its primary."
                  [[ $$(about "$$host" runid) == "$$(about "$$peer" runid)" ]] || fail "$$host takes another server for the primary of $$name."
                  (($$(about "$$host" num-slaves) > 0 || $$(about "$$peer" num-slaves) == 0)) || fail "$$host knows no replica of $$name."
                  seen_by_host=$$( (others_of "$$host" && echo "$$own_id") | sort)
                  seen_by_peer=$$( (others_of "$$peer" && ask "$$peer" SENTINEL MYID) | sort)
                  [[ $$seen_by_host == "$$seen_by_peer" ]] || fail "$$host and $$peer do not see the same Sentinels."
                done
                ;;
              *) fail "There is no such action." ;;
            esac
          - kbheal-sentinel-check
          - connect
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
    - name: copies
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
            peer=$$(host_of "$$2" "$$3" "$$5")
            [[ $$host != "$$peer" ]] || fail "A Sentinel cannot vouch for itself."
            options=(-p "$${SENTINEL_SERVICE_PORT:-26379}")
            [[ $${TLS_ENABLED:-} != true ]] || options+=(--tls --insecure)
            [[ -z $${SENTINEL_PASSWORD:-} ]] || export REDISCLI_AUTH=$$SENTINEL_PASSWORD
            ask() {
              timeout 10 redis-cli -h "$$1" "$${options[@]}" "$${@:2}" | tr -d '\r'
            }
            field() {
              awk -v name="$$1" 'NF == 0 && NR % 2 { next } previous == name && NR % 2 == 0 { print } { previous = $$0 }'
            }
            about() {
              ask "$$1" SENTINEL MASTER "$$name" | field "$$2"
            }
            settings_of() {
              for setting in down-after-milliseconds failover-timeout parallel-syncs; do
                echo "SENTINEL SET $$name $$setting $$(about "$$1" "$$setting")"
              done
            }
            others_of() {
              ask "$$1" SENTINEL SENTINELS "$$name" | awk 'last == "runid" { id = $$0 } last == "flags" && !/down/ { print id } { last = $$0 }'
            }
            [[ $$(ask "$$peer" PING) == PONG ]] || fail "$$peer did not accept the login."
            mapfile -t names < <(ask "$$peer" SENTINEL MASTERS | field name)
            case $$action in
              connect)
                [[ $$0 == *-check || $$(ask "$$host" PING) == PONG ]] || fail "$$host did not accept the login."
                ;;
              copies)
                (($${#names[@]})) || fail "$$peer watches no primary."
                ;;
              join)
                [[ $${CURRENT_POD_NAME:-$$HOSTNAME} == "$$5" ]] || exit 0
                file=$$(ask "$$peer" INFO server | sed -n 's/^config_file://p')
                for name in "$${names[@]}"; do
                  known=$$(about "$$host" num-other-sentinels)
                  [[ $${known:-0} == 0 || -z $$(about "$$host" runid) || $$(settings_of "$$host") != "$$(settings_of "$$peer")" ]] || continue
                  [[ $$(about "$$peer" flags) == master ]] || fail "$$peer does not find the primary of $$name well."
                  {
                    [[ -z $$known ]] || echo "SENTINEL REMOVE $$name"
                    echo "SENTINEL MONITOR $$name $$(about "$$peer" ip) $$(about "$$peer" port) $$(about "$$peer" quorum)"
                    settings_of "$$peer"
                    sed -nE "s/^sentinel (auth-user|auth-pass) $$name /\1 /p" "$$file" | while read -r setting value; do
                      [[ $$value == \"*\" ]] || value="'$${value//\'/\\\'}'"
                      echo "SENTINEL SET $$name $$setting $$value"
                    done
                  } | ask "$$host" | awk '$$0 != "OK" { refused = 1 } END { exit refused || !NR }' || fail "$$host has refused a setting of $$name."
                done
                ;;
              membership)
                (($${#names[@]})) || fail "$$peer watches no primary."
                own_id=$$(ask "$$host" SENTINEL MYID)
                for name in "$${names[@]}"; do
                  [[ $$(about "$$host" flags) == master ]] || fail "$$host does not watch $$name, or cannot reach its primary."
                  [[ $$(about "$$host" runid) == "$$(about "$$peer" runid)" ]] || fail "$$host takes another server for the primary of $$name."
                  (($$(about "$$host" num-slaves) > 0 || $$(about "$$peer" num-slaves) == 0)) || fail "$$host knows no replica of $$name."
                  seen_by_host=$$( (others_of "$$host" && echo "$$own_id") | sort)
                  seen_by_peer=$$( (others_of "$$peer" && ask "$$peer" SENTINEL MYID) | sort)
                  [[ $$seen_by_host == "$$seen_by_peer" ]] || fail "$$host and $$peer do not see the same Sentinels."
                done
                ;;
              *) fail "There is no such action." ;;
            esac
          - kbheal-sentinel-check
          - copies
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
---
apiVersion: apps.kubeblocks.io/v1alpha1
kind: OpsDefinition
metadata:
  name: kbheal-sentinel-join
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
          description: The name of the pod in question.
          type: string
          pattern: ^[a-z0-9][-a-z0-9]*$
          maxLength: 63
        PEER:
          description: The name of the primary's pod, or of another healthy peer's. Without it the first action fails.
          type: string
          pattern: ^[a-z0-9][-a-z0-9]*$
          maxLength: 63
  podInfoExtractors:
    - name: all
      podSelector: {multiPodSelectionPolicy: All}
  actions:
    - name: join
      failurePolicy: Fail
      parameters: [INSTANCE, PEER]
      exec:
        podInfoExtractorName: all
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
            peer=$$(host_of "$$2" "$$3" "$$5")
            [[ $$host != "$$peer" ]] || fail "A Sentinel cannot vouch for itself."
            options=(-p "$${SENTINEL_SERVICE_PORT:-26379}")
            [[ $${TLS_ENABLED:-} != true ]] || options+=(--tls --insecure)
            [[ -z $${SENTINEL_PASSWORD:-} ]] || export REDISCLI_AUTH=$$SENTINEL_PASSWORD
            ask() {
              timeout 10 redis-cli -h "$$1" "$${options[@]}" "$${@:2}" | tr -d '\r'
            }
            field() {
              awk -v name="$$1" 'NF == 0 && NR % 2 { next } previous == name && NR % 2 == 0 { print } { previous = $$0 }'
            }
            about() {
              ask "$$1" SENTINEL MASTER "$$name" | field "$$2"
            }
            settings_of() {
              for setting in down-after-milliseconds failover-timeout parallel-syncs; do
                echo "SENTINEL SET $$name $$setting $$(about "$$1" "$$setting")"
              done
            }
            others_of() {
              ask "$$1" SENTINEL SENTINELS "$$name" | awk 'last == "runid" { id = $$0 } last == "flags" && !/down/ { print id } { last = $$0 }'
            }
            [[ $$(ask "$$peer" PING) == PONG ]] || fail "$$peer did not accept the login."
            mapfile -t names < <(ask "$$peer" SENTINEL MASTERS | field name)
            case $$action in
              connect)
                [[ $$0 == *-check || $$(ask "$$host" PING) == PONG ]] || fail "$$host did not accept the login."
                ;;
              copies)
                (($${#names[@]})) || fail "$$peer watches no primary."
                ;;
              join)
                [[ $${CURRENT_POD_NAME:-$$HOSTNAME} == "$$5" ]] || exit 0
                file=$$(ask "$$peer" INFO server | sed -n 's/^config_file://p')
                for name in "$${names[@]}"; do
                  known=$$(about "$$host" num-other-sentinels)
                  [[ $${known:-0} == 0 || -z $$(about "$$host" runid) || $$(settings_of "$$host") != "$$(settings_of "$$peer")" ]] || continue
                  [[ $$(about "$$peer" flags) == master ]] || fail "$$peer does not find the primary of $$name well."
                  {
                    [[ -z $$known ]] || echo "SENTINEL REMOVE $$name"
                    echo "SENTINEL MONITOR $$name $$(about "$$peer" ip) $$(about "$$peer" port) $$(about "$$peer" quorum)"
                    settings_of "$$peer"
                    sed -nE "s/^sentinel (auth-user|auth-pass) $$name /\1 /p" "$$file" | while read -r setting value; do
                      [[ $$value == \"*\" ]] || value="'$${value//\'/\\\'}'"
                      echo "SENTINEL SET $$name $$setting $$value"
                    done
                  } | ask "$$host" | awk '$$0 != "OK" { refused = 1 } END { exit refused || !NR }' || fail "$$host has refused a setting of $$name."
                done
                ;;
              membership)
                (($${#names[@]})) || fail "$$peer watches no primary."
                own_id=$$(ask "$$host" SENTINEL MYID)
                for name in "$${names[@]}"; do
                  [[ $$(about "$$host" flags) == master ]] || fail "$$host does not watch $$name, or cannot reach its primary."
                  [[ $$(about "$$host" runid) == "$$(about "$$peer" runid)" ]] || fail "$$host takes another server for the primary of $$name."
                  (($$(about "$$host" num-slaves) > 0 || $$(about "$$peer" num-slaves) == 0)) || fail "$$host knows no replica of $$name."
                  seen_by_host=$$( (others_of "$$host" && echo "$$own_id") | sort)
                  seen_by_peer=$$( (others_of "$$peer" && ask "$$peer" SENTINEL MYID) | sort)
                  [[ $$seen_by_host == "$$seen_by_peer" ]] || fail "$$host and $$peer do not see the same Sentinels."
                done
                ;;
              *) fail "There is no such action." ;;
            esac
          - kbheal-sentinel-join
          - join
          - $(KB_CLUSTER_NAME)
          - $(KB_CLUSTER_COMP_NAME)
          - $(INSTANCE)
          - $(PEER)
