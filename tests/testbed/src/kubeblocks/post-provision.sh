subject=${KB_AGENT_POD_NAME:-$KB_CLUSTER_COMPONENT_POD_NAME_LIST}
notes=$NOTES/${subject%%-db-*}
look() { conduct=Succeed; [ ! -e "$notes.conduct" ] || read -r conduct < "$notes.conduct"; }

look
case $conduct/$HOSTNAME in
  Fail/* | FailInOperatorsJob/kb-post-provision-*) code=7 ;;
  *) code=0 ;;
esac
echo "$(date +%s%N)|$code|$HOSTNAME|$KB_CLUSTER_COMPONENT_POD_NAME_LIST|$KB_CLUSTER_COMPONENT_LIST|$PASSWORD" >> "$notes.runs"
echo "logging in with $PASSWORD"
echo "+ login $PASSWORD" >&2
while [ "$conduct" = Hang ]; do sleep 0.3; look; done
exit $code
