# A pod's only command. It starts sshd, and deletes the pod when the head's lease runs out or the pod is too old.
# RunPod restarts a container whose command ends, and bills on, so this never ends.

home=$PERSONARIG_HOME
mkdir -p "$home"
booted=$(date +%s)

start_ssh() {
    # An SSH session gets none of the container's variables. Jobs read them from this file, without the pod's key.
    (unset RUNPOD_API_KEY && export -p) >"$home/variables"
    echo "$PERSONARIG_PUBLIC_KEY" >"$home/authorized_keys"
    [ -e "$home/host_key" ] || ssh-keygen -q -t ed25519 -N "" -f "$home/host_key"
    mkdir -p /run/sshd
    exec /usr/sbin/sshd -D -e -h "$home/host_key" -o "AuthorizedKeysFile=$home/authorized_keys" \
        -o PermitRootLogin=prohibit-password -o PasswordAuthentication=no -o StrictModes=no
}

ask() { # KEY METHOD PATH [BODY]; the key goes by standard input, where no list of processes shows it
    echo "Authorization: Bearer $1" | curl --silent --fail --max-time 30 --output /dev/null --header @- \
        --user-agent personarig --request "$2" ${4:+--header "Content-Type: application/json" --data "$4"} \
        "$PERSONARIG_API_URL/pods/$RUNPOD_POD_ID$3"
}

end_pod() {
    own_key=$(cat "$home/watchdog_key" 2>/dev/null)
    for key in $own_key $RUNPOD_API_KEY; do ask "$key" DELETE "" && return; done
    timeout 30 runpodctl remove pod "$RUNPOD_POD_ID" && return
    timeout 30 runpodctl pod delete "$RUNPOD_POD_ID" && return
    # A stopped pod at least bills no GPU.
    for key in $own_key $RUNPOD_API_KEY; do ask "$key" POST /action '{"action": "stop"}' && return; done
    timeout 30 runpodctl stop pod "$RUNPOD_POD_ID"
}

start_ssh & # in the background, as it may fail or hang
while true; do
    now=$(date +%s)
    renewed=$(stat -c %Y "$home/lease" 2>/dev/null || echo "$booted")
    if ((now - renewed > PERSONARIG_LEASE_SECONDS || now > PERSONARIG_DEADLINE)); then
        end_pod
    fi
    sleep $((PERSONARIG_LEASE_SECONDS / 60 + 1))
done
