# Shared by the scripts beside it: system libraries, and Python environments that are made once and kept.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# Where environments live; set it if the checkout is read-only.
environments=${RENDER_CHECK_ENVIRONMENTS:-$root}

has_library() { python3 -c 'import ctypes, sys; ctypes.CDLL(sys.argv[1])' "$1" 2>/dev/null; }

has_package() { dpkg-query --show --showformat='${Status}' "$1" 2>/dev/null | grep -q 'ok installed'; }

# A container's packages are nobody else's. RENDER_CHECK_ALLOW_UPGRADES, as 1 or 0, overrules that.
may_upgrade() {
  local contained=0
  if [ -e /.dockerenv ] || [ -e /run/.containerenv ]; then contained=1; fi
  [ "${RENDER_CHECK_ALLOW_UPGRADES:-$contained}" = 1 ]
}

# Installs Debian packages, or prints the one command that does and fails. It never removes a package.
install_packages() {
  local as_root=() plan upgrades
  # Ubuntu's needrestart would otherwise restart the machine's services afterwards.
  local quietly=NEEDRESTART_SUSPEND=1 install=(apt-get install --no-remove --no-upgrade --no-install-recommends)
  local by_hand="  sudo apt-get update && sudo $quietly ${install[*]} $*"
  if [ "$(id -u)" != 0 ]; then
    if ! sudo -n true 2>/dev/null; then
      printf '%s\n' "Some system packages are missing. Install them with:" "$by_hand" >&2
      return 1
    fi
    as_root=(sudo -n)
  fi
  "${as_root[@]}" apt-get update -qq >&2 || true # one dead repository must not stop the others
  # --no-upgrade does not cover what the packages depend on, such as the rest of Mesa.
  plan=$("${install[@]}" --simulate "$@") || return
  upgrades=$(awk '$1 == "Inst" && $3 ~ /^\[/ { printf " %s", $2 }' <<<"$plan")
  if [ -n "$upgrades" ] && ! may_upgrade; then
    printf '%s\n' "Installing $* would upgrade$upgrades. If that is wanted, run:" "$by_hand" >&2
    return 1
  fi
  echo "Installing $*${upgrades:+, which upgrades$upgrades}" >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive "$quietly" "${install[@]}" -y -qq "$@" >/dev/null
}

# Fails if a package is missing and cannot be installed. Other distributions are left alone.
ensure_system() {
  command -v apt-get >/dev/null || return 0
  local missing=()
  "${PYTHON:-python3}" -c 'import ensurepip' 2>/dev/null || missing+=(python3 python3-venv)
  has_library libEGL.so.1 || missing+=(libegl1)
  has_library libOpenGL.so.0 || missing+=(libopengl0)
  has_library libGL.so.1 || missing+=(libgl1)
  has_package libgl1-mesa-dri || missing+=(libgl1-mesa-dri)
  has_library libOSMesa.so.8 || missing+=(libosmesa6)
  [ ${#missing[@]} = 0 ] || install_packages "${missing[@]}"
}

pip_install() { "$1" -m pip install --quiet --disable-pip-version-check "${@:2}" >&2; }

# Where the extra `all` had to leave it out. Only its mazes use labmaze.
add_dm_control() {
  local needs
  "$1" -c 'import sys; sys.exit(sys.version_info < (3, 13))' || return 0
  pip_install "$1" --no-deps dm-control || return
  mapfile -t needs < <("$1" -c 'from importlib.metadata import requires; print(*requires("dm-control"), sep="\n")' |
    grep -v -e '^labmaze' -e 'extra ==')
  pip_install "$1" --no-warn-conflicts "${needs[@]}"
}

# ensure_environment FOLDER PYTHON PIP_ARGUMENT...: installs again only when the arguments, the files that they
# name or pyproject.toml change.
ensure_environment() {
  local folder=$1 python=$2 wanted argument files=("$root/pyproject.toml")
  shift 2
  for argument; do [ ! -f "$argument" ] || files+=("$argument"); done
  wanted=$({ cat "${files[@]}"; echo "$root" "$@"; } | sha256sum)
  [ "$(cat "$folder/.installed" 2>/dev/null)" != "$wanted" ] || return 0
  echo "Setting up $folder" >&2
  [ -x "$folder/bin/pip" ] || "$python" -m venv "$folder" || return
  pip_install "$folder/bin/python" "$@" || return
  [[ "$*" != *"[all"* ]] || add_dm_control "$folder/bin/python" || return
  echo "$wanted" >"$folder/.installed"
}
