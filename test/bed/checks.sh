# shellcheck shell=bash
# What the test bed's own tests share.

passed=0 failed=0

# check PROMISE COMMAND...
check() {
  if "${@:2}"; then
    echo "ok: $1"
    ((++passed))
  else
    echo "FAILED: $1 (${*:2})"
    ((++failed))
  fi
}

# Waits until COMMAND succeeds, for up to two minutes.
eventually() {
  local deadline=$((SECONDS + 120))
  until "$@"; do
    ((SECONDS < deadline)) || return 1
    sleep 0.05
  done
}

summarize() {
  echo "$passed passed, $failed failed"
  ((failed == 0))
}
