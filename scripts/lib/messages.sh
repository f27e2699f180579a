# shellcheck shell=bash
# What a script says on its own behalf. It all goes to stderr, since stdout belongs to the command.

say() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
}

# As with env and timeout, 125 tells a failure of the wrapper from one of the command.
die() {
  say "$@"
  exit 125
}

wrong_call() {
  say "$* (see --help)"
  exit 2
}
