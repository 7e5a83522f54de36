#!/bin/sh
# Train on two ranks that reach each other only by TCP, from two network namespaces. Needs root.
set -eu
cd "$(dirname "$0")/.."
a=hybrid$$a b=hybrid$$b
trap 'ip netns del $a; ip netns del $b' EXIT
ip netns add $a
ip netns add $b
ip -n $a link add wire type veth peer name wire netns $b
ip -n $a address add 10.77.0.1/24 dev wire
ip -n $b address add 10.77.0.2/24 dev wire
for space in $a $b; do ip -n $space link set lo up; ip -n $space link set wire up; done
export PYTHONPATH="$PWD" MPIR_CVAR_NOLOCAL=1 UCX_TLS=tcp,self UCX_NET_DEVICES=wire MPIEXEC_TIMEOUT=90
job="python tests/parallel/job.py equal ."
ip netns exec $a mpiexec -hosts 127.0.0.1 -n 1 $job : -n 1 ip netns exec $b $job
echo "Bytes over the wire: $(ip netns exec $a cat /sys/class/net/wire/statistics/tx_bytes)"
