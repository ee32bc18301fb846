# shellcheck shell=bash
# A broker's data is its partitions, and the controller knows which replicas of each are in step.
action=$1
host=$(host_of "$2" "$3" "$4")
peer=$(host_of "$2" "$3" "$5")
[[ $host != "$peer" ]] || fail "A broker cannot vouch for itself."

# The listener between the brokers, which never has TLS.
port=${KAFKA_CFG_LISTENERS#*INTERNAL://*:}
port=${port%%,*}

# The IDs are the ordinals, plus an offset that this pod's own shows.
own_id=$(sed -n 's/^node\.id=//p' "$KAFKA_LOG_DIR/meta.properties")
[[ $own_id =~ ^[0-9]+$ && ${4##*-} =~ ^[0-9]+$ ]] || fail "The broker's ID is not known."
id=$((own_id - ${HOSTNAME##*-} + 10#${4##*-}))

login=
if [[ ${KB_KAFKA_ENABLE_SASL:-} == true || ${KB_KAFKA_SASL_ENABLE:-} == true ]]; then
  mechanism=${KB_KAFKA_SASL_INTER_BROKER_PROTOCOL:-PLAIN} module=scram.Scram
  [[ $mechanism != PLAIN ]] || module=plain.Plain
  login="security.protocol=SASL_PLAINTEXT
sasl.mechanism=$mechanism
sasl.jaas.config=org.apache.kafka.common.security.${module}LoginModule required \
username=\"$KAFKA_ADMIN_USER\" password=\"$KAFKA_ADMIN_PASSWORD\";"
elif [[ ${KAFKA_CFG_AUTHORIZER_CLASS_NAME:-} ]] || grep -qs '^authorizer\.class\.name=.' "${SERVER_PROP_FILE:-}"; then
  fail "The authorizer may hide topics from a client that has not logged in."
fi

answers() {
  # shellcheck disable=SC2016 # The inner shell expands them.
  timeout 5 bash -c ': < "/dev/tcp/$0/$1"' "$host" "$port" 2> /dev/null
}

# Prints a line for each partition: its name, its leader, its replicas, and those of them that are in step.
# The broker's own variables would give the client its JMX port and all the container's memory.
partitions() {
  JMX_PORT='' KAFKA_HEAP_OPTS=-Xmx192m KAFKA_JVM_PERFORMANCE_OPTS='-XX:+UseSerialGC -XX:TieredStopAtLevel=1' \
    timeout 90 kafka-topics.sh --bootstrap-server "$peer:$port" --command-config <(echo "$login") --describe |
    awk -F '\t' '/\tPartition: / {
      for (n = 2; n <= NF; n++) { split($n, pair, ": "); field[pair[1]] = pair[2] }
      print field["Topic"] "-" field["Partition"], field["Leader"], "," field["Replicas"] ",", "," field["Isr"] ","
    }'
}

listed=$(partitions)
if [[ $action == connect ]]; then
  [[ $0 == *-check ]] || answers || fail "$host does not answer."
  exit 0
fi

is_up=true
answers || is_up=false
while read -r name leader replicas in_step; do
  [[ $replicas == *",$id,"* ]] || continue
  [[ $leader =~ ^[0-9]+$ ]] || fail "$name has no leader."
  case $action in
    copies)
      [[ ${in_step/,$id,/,} == *[0-9]* ]] || fail "No other broker has all of $name."
      [[ $leader != "$id" ]] || $is_up || fail "$peer has not heard of a new leader for $name."
      ;;
    replication) [[ $in_step == *",$id,"* ]] || fail "$host has not caught up on $name." ;;
    *) fail "There is no such action." ;;
  esac
done <<< "$listed"
