# shellcheck shell=bash
# For the other scripts to source: the distribution's packages and the Python tools.

# install_packages NAME...: installs those that are missing, and does nothing if none is.
install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu. Going on as if the equivalents of these were there: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    if [[ $(dpkg-query -W -f='${db:Status-Status} ' "$package" 2>/dev/null) != installed* ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "Packages are missing and there is no sudo. As root: apt-get install ${missing[*]}" >&2
      return 1
    fi
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}"
  # One unreachable package source need not stop the installation.
  "${as_root[@]}" apt-get -qq update || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends --no-remove "${missing[@]}"
}

install_build_packages() {
  # Boost must be 1.81 or later. On Debian 12 the packages without a version are 1.74.
  local boost=
  if grep -qsx 'VERSION_CODENAME=bookworm' /etc/os-release; then
    boost=1.81
  fi
  install_packages g++ cmake ninja-build ccache pkgconf \
    "libboost$boost-dev" "libboost-json$boost-dev" "libboost-url$boost-dev" \
    libcli11-dev libexpat1-dev libfmt-dev libgit2-dev libre2-dev libseccomp-dev libsodium-dev \
    libsqlite3-dev libssl-dev libyaml-cpp-dev zlib1g-dev
}

install_unit_test_packages() {
  install_build_packages
  install_packages libgtest-dev libgmock-dev librapidcheck-dev git
}

# Makes build/venv, and makes it again whenever the requirements change.
install_python_tools() {
  install_packages python3 python3-venv
  if ! cmp -s tests/requirements.txt build/venv/requirements.txt; then
    /usr/bin/python3 -m venv --clear build/venv
    build/venv/bin/pip install --quiet --disable-pip-version-check -r tests/requirements.txt
    cp tests/requirements.txt build/venv/requirements.txt
  fi
}
