#!/usr/bin/env bash
# Checks how ctest runs suites, with a small project of made-up ones.
# shellcheck disable=SC2016  # Quoted commands are expanded in the guest.
set -u
bed=$(dirname "$(realpath "$0")")
# shellcheck source=test/bed/checks.sh
source "$bed/checks.sh"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work" || exit
unset ASIO_RDMA_TEST_NO_SKIPS ASIO_RDMA_TEST_KERNEL CTEST_PARALLEL_LEVEL

# suite NAME COMMAND
suite() {
  echo "add_test($1 [[$bed/run-suite.sh]] --packages= rxe sh -c [[$2]])"
  echo "set_tests_properties($1 PROPERTIES SKIP_RETURN_CODE 77)"
} >>CTestTestfile.cmake

# ends_as SUITE VERDICT
ends_as() {
  grep -qE "Test +#[0-9]+: $1 \.+[ *]*$2" log
}

no_guest_is_left() {
  ! grep -qsa "$work/Testing/guests-.*mount_tag=[f]older" /proc/[0-9]*/cmdline && ! compgen -G 'Testing/guests-*' >/dev/null
}

suite first 'touch /run/mark; echo "SKIP: RoCE lacks something"'
suite second 'test -e /run/mark && modprobe bonding && test -e /sys/class/net/bonding_masters'
suite skipping 'echo "SKIP: no wish to run"'
suite failing 'exit 77'
suite crashing 'test -e /run/mark || echo c >/proc/sysrq-trigger'
ctest --output-on-failure >log 2>&1
check "a case may skip what its transport lacks" ends_as first Passed
check "the next suite has the same guest, and can load modules there" ends_as second Passed
check "any other skip fails" ends_as skipping Failed
check "no status of a suite passes for a skip" ends_as failing Failed
check "a failure brings a new guest, and its crash fails the suite" ends_as crashing Failed
check "the crash is shown" grep -q 'Kernel panic' log
((failed == 0)) || cat log

ctest -R first >log 2>&1
check "a guest ends with ctest" eventually no_guest_is_left

# No such series exists.
export ASIO_RDMA_TEST_KERNEL=0.1
ctest -R first >log 2>&1
check "without a kernel a suite is skipped" ends_as first Skipped
ASIO_RDMA_TEST_NO_SKIPS=1 ctest -R first >log 2>&1
check "or fails, where nothing may be skipped" ends_as first Failed
summarize
