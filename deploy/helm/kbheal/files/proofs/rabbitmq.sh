# shellcheck shell=bash
# A node that has lost its volume must be forgotten, and then be given its queues' replicas as a new member.
# From the one step to the other, a global parameter of the cluster lists those queues. Without it, join does nothing.
action=$1 instance=$4
host_of "$2" "$3" "$4" > /dev/null
host_of "$2" "$3" "$5" > /dev/null
[[ $4 != "$5" ]] || fail "A node cannot vouch for itself."
node=${RABBITMQ_NODENAME/$HOSTNAME/$4}
peer=${RABBITMQ_NODENAME/$HOSTNAME/$5}
[[ $node != "$peer" ]] || fail "The nodes are not named after their pods."

control() {
  timeout 150 rabbitmqctl --quiet --node "$@"
}

# The list commands leave out the queues of a node that is down, so the peer evaluates each question.
ask() {
  control "$peer" eval "
    true = rabbit:is_running(),
    Node = '$node', Note = 'kbheal-forgot-$instance',
    IsMember = lists:member(Node, rabbit_nodes:list_members()),
    Others = rabbit_nodes:list_running() -- [Node],
    Queues = rabbit_db_queue:get_all_durable(),
    Name = fun(Q) -> {resource, Host, queue, N} = amqqueue:get_name(Q), [Host, N] end,
    Members = fun(Q) -> maps:get(nodes, amqqueue:get_type_state(Q), []) end,
    Own = [Q || Q <- Queues, lists:member(Node, Members(Q))],
    Noted = rabbit_runtime_parameters:value_global(Note),
    $1."
}

# Each question has one of the answers true and false. Any other ends the script, so that silence never passes for a no.
is() {
  local answer
  answer=$("$@") || true
  [[ $answer == @(true|false) ]] || fail "A node has given no answer."
  $answer
}

# Takes a complaint, and an expression that lists what it is true of.
require_none() {
  local found
  found=$(ask "lists:sublist($2, 3)")
  [[ $found == '[]' ]] || fail "$1: $found"
}

forget() {
  require_none "This node still answers" "[Node || IsMember, net_adm:ping(Node) =:= pong]"
  ask "[rabbit_runtime_parameters:set_global(Note, lists:map(Name, Own), <<\"kbheal\">>) || Noted =:= not_found, IsMember]" > /dev/null
  ! is ask IsMember || control "$peer" forget_cluster_node "$node"
  # That command does this last, and may have been cut short.
  require_none "These queues still count on it" "begin
    [{rabbit_quorum_queue:shrink_all(Node), rabbit_stream_queue:delete_all_replicas(Node)} || Own =/= []],
    [Name(Q) || Q <- rabbit_db_queue:get_all_durable(), lists:member(Node, Members(Q))] end"
}

enter_the_cluster() {
  if is control "$node" eval "rabbit:is_running()."; then
    # Clients may have reached it through the Service, and a reset would destroy what they have sent.
    control "$node" suspend_listeners
    control "$node" close_all_connections "This node is joining its cluster."
    is control "$node" eval "[] =:= [Q || Q <- rabbit_amqqueue:list(), rabbit_amqqueue:info(Q, [messages]) =/= [{messages, 0}]]." ||
      fail "$instance has taken messages while it was alone."
    control "$node" stop_app
  fi
  control "$node" reset
  control "$node" join_cluster "$peer"
}

join() {
  is ask "Noted =/= not_found" || return 0
  ! is control "$node" eval "rabbit:is_booting()." || fail "$instance is still starting."
  is ask IsMember || enter_the_cluster
  control "$node" start_app
  # A queue that was declared in the meantime has one member too few, and so an even number.
  require_none "These queues have refused it" "[{Name(Q), Reply} || Q <- Queues -- Own, Members(Q) =/= [],
    lists:member(Name(Q), Noted) orelse length(Members(Q)) rem 2 =:= 0,
    Reply <- [case {amqqueue:get_type(Q), Name(Q)} of
      {rabbit_quorum_queue, _} -> rabbit_quorum_queue:add_member(Q, Node);
      {rabbit_stream_queue, [Host, N]} -> rabbit_stream_queue:add_replica(Host, N, Node)
    end], Reply =/= ok]"
  ask "rabbit_runtime_parameters:clear_global(Note, <<\"kbheal\">>)" > /dev/null
}

case $action in
  connect) is ask "net_adm:ping(Node) =:= pong" || [[ $0 == *-check ]] || fail "$instance does not answer." ;;
  copies)
    require_none "Only $instance has these classic queues" "[Name(Q) || Q <- Queues,
      amqqueue:get_type(Q) =:= rabbit_classic_queue, amqqueue:qnode(Q) =:= Node]"
    require_none "These queues have no majority without $instance" "[Name(Q) || Q <- Own,
      2 * length(Members(Q) -- Others) >= length(Members(Q))]"
    require_none "These exchanges keep delayed messages on one node" "[element(2, X) || X <- rabbit_exchange:list(),
      element(3, X) =:= 'x-delayed-message']"
    ;;
  forget) forget ;;
  join) join ;;
  membership)
    require_none "This node has not joined" "[Node || Noted =/= not_found orelse not lists:member(Node, rabbit_nodes:list_running())]"
    # Progress gives what a member has, and what it knows to be committed.
    require_none "$instance has not caught up on these queues" "begin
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
