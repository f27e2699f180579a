#!/usr/bin/env bash
# like-option-test.sh BINARY-FOLDER: tests with-rdma --like.
# shellcheck disable=SC2016  # Quoted commands are expanded in the guest.
set -uo pipefail
with_rdma=$(realpath "$(dirname "$0")/../../scripts/with-rdma")
# shellcheck source=test/bed/checks.sh
source "$(dirname "$0")/../bed/checks.sh"

# gives STATUS REGEX WITH-RDMA-ARGUMENT...
gives() {
  local output
  output=$("$with_rdma" --timeout 200 "${@:3}" </dev/null 2>&1)
  [[ $? == "$1" && $output =~ $2 ]] || { echo "$output" && false; }
}

check "an unknown adapter is answered with the list" gives 2 'bnxt_re cxgb4 .*mlx5' --like cx4 true
check "irdma needs its mode" gives 2 'irdma-roce or irdma-iwarp' --like irdma true
check "a RoCE adapter does not go with --iwarp" gives 2 'no iWARP adapter' --iwarp --like mlx5 true
check "rping runs on a device that says it is Chelsio's" gives 0 'iWARP.*vendor_id:.*0x1425.*rdma-ping-2' --like cxgb4 \
  taskset --cpu-list 0 bash -c 'ibv_devinfo; chrt --fifo 1 rping -s -a "$RDMA_ADDRESS" -C 3 &
    until rdma resource show cm_id | grep -q LISTEN; do sleep 0.1; done
    rping -c -a "$RDMA_ADDRESS" -C 3 -Vv'
check "rdma_info calls an EFA unsupported" \
  gives 1 'not supported, since it has no reliable connections' --like efa "$1/rdma_info"
summarize
