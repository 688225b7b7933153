# shellcheck shell=bash

# Installs Debian packages unless their program is there already.
need() {
  local program=$1 as_root=()
  command -v "$program" >/dev/null && return
  if ! command -v apt-get >/dev/null; then
    echo "error: the tests need $program; install it and run this again" >&2
    exit 1
  fi
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -qq -y "${@:2}"
}
