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
    libarchive-dev libbrotli-dev libcli11-dev libexpat1-dev libfmt-dev libgit2-dev libnghttp2-dev \
    libpq-dev libre2-dev libseccomp-dev libsodium-dev libsqlite3-dev libssh-dev libssl-dev \
    libwslay-dev libyaml-cpp-dev libyara-dev libzstd-dev libxxhash-dev zlib1g-dev
  install_packages libpng-dev libxcb1-dev libxcb-damage0-dev libxcb-randr0-dev libxcb-xtest0-dev
  # For the console. The build runs no Node.
  install_packages esbuild node-react node-react-dom node-xterm
}

# Ubuntu's package of that name only fetches a snap, which cannot run in a sandbox.
install_chromium() {
  if ! grep -qsE '^ID(_LIKE)?=.*ubuntu' /etc/os-release; then
    install_packages chromium
  elif [[ ! -x /opt/google/chrome/chrome && ! -x /usr/lib/chromium/chromium ]]; then
    echo "Ubuntu's Chromium is a snap. The browser's tests fail until Google Chrome is installed." >&2
  fi
}

# Once 19 has been installed in its place, the package lists are known and apt is not asked again.
may_have_clang_22() {
  ! command -v clang-tidy-19 >/dev/null || apt-cache show clang-tidy-22 >/dev/null 2>&1
}

install_clang() {
  if ! { may_have_clang_22 && install_packages clang{,-tidy,-tools}-22 libclang-rt-22-dev; }; then
    echo "Using clang 19, whose clang-tidy takes about four times as long." >&2
    install_packages clang{,-tidy,-tools}-19 libclang-rt-19-dev
  fi
}

install_unit_test_packages() {
  install_build_packages
  install_clang
  install_packages libgtest-dev libgmock-dev librapidcheck-dev git mold openssh-client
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

# fetch_from_pypi NAME [PYTHON]: for packages that do not fit beside the tools. Makes the virtual
# environment ~/.cache/provost/NAME from tests/requirements/NAME.txt, which pins all that it holds.
fetch_from_pypi() {
  local folder=${XDG_CACHE_HOME:-$HOME/.cache}/provost/$1 wanted=tests/requirements/$1.txt
  ! cmp -s "$wanted" "$folder/requirements.txt" || return 0
  echo "Fetching the packages of $wanted"
  install_packages python3 python3-venv
  "${2:-/usr/bin/python3}" -m venv --clear "$folder"
  "$folder/bin/pip" install --quiet --disable-pip-version-check --no-deps --no-compile -r "$wanted"
  cp "$wanted" "$folder/requirements.txt"
}

# package_dependencies NAME PREFIX: the package's direct dependencies whose names start so.
package_dependencies() {
  apt-cache depends "$1" | sed -n "s/^ *Depends: \($2[^ ]*\)$/\1/p"
}

# Makes apt use fresh lists in the current folder. The machine's own may be absent, or name a
# package that has been withdrawn.
use_own_package_lists() {
  mkdir -p lists/partial
  printf 'Dir::State::Lists "%s";\nDir::Cache "%s";\n' "$PWD/lists" "$PWD" >apt.conf
  export APT_CONFIG=$PWD/apt.conf
  apt-get -qq update || true
}

# Unpacks the distribution's kernel into ~/.cache/provost/kernel, without installing it: vmlinuz,
# and those modules of the tests' virtual machine that are not built in. Remove it for a newer one.
fetch_stock_kernel() (
  set -e
  local folder=${XDG_CACHE_HOME:-$HOME/.cache}/provost/kernel
  # Roughly in the order in which they can be loaded.
  local modules=(virtio_ring virtio virtio_pci{_legacy_dev,_modern_dev,} virtio_mmio
    virtio_blk virtio_console overlay squashfs crc32c_generic libcrc32c nfnetlink nf_tables nf_defrag_ipv{4,6} nf_conntrack nf_nat
    nft_chain_nat nft_ct nft_redir)
  ! grep -qsxF "${modules[*]}" "$folder/modules" || return 0
  local flavour=linux-image-cloud-amd64 image packages package name module
  if grep -qsx 'ID=ubuntu' /etc/os-release; then
    flavour=linux-image-virtual
  fi
  install_packages xz-utils zstd
  mkdir -p "${folder%/*}"
  scratch=$(mktemp -d "$folder.XXXXXX")
  trap 'rm -rf "$scratch"' EXIT
  cd "$scratch"
  mkdir kernel
  use_own_package_lists
  image=$(package_dependencies "$flavour" 'linux-image-[0-9]')
  if [[ -z $image ]]; then
    echo "There is no package $flavour. Put an x86-64 vmlinuz and its modules in $folder" >&2
    return 1
  fi
  echo "Fetching $image"
  mapfile -t packages < <(package_dependencies "$image" 'linux-\(modules\|binary\)-[0-9]')
  apt-get -qq download "$image" "${packages[@]}"
  for package in ./*.deb; do
    dpkg-deb -x "$package" files
  done
  cp files/boot/vmlinuz-* kernel/vmlinuz
  for name in "${modules[@]}"; do
    module=$(find files -name "$name.ko*")
    # Whether the module is plain or compressed with xz or zstd, this gives it plain.
    [[ -z $module ]] || zstd -dcf "$module" >"kernel/$name.ko"
  done
  echo "${modules[*]}" >kernel/modules
  rm -rf "$folder"
  mv kernel "$folder"
)

# Installing PostgreSQL's server would make and start a cluster. Unless it is installed already,
# this unpacks it into ~/.cache/provost/postgresql, and installs only the libraries that it needs.
fetch_postgresql() (
  set -e
  local folder=${XDG_CACHE_HOME:-$HOME/.cache}/provost/postgresql server libraries
  ! compgen -G '/usr/lib/postgresql/*/bin/postgres' >/dev/null || return 0
  mkdir -p "${folder%/*}"
  scratch=$(mktemp -d "$folder.XXXXXX")
  trap 'rm -rf "$scratch"' EXIT
  if [[ ! -d $folder ]]; then
    cd "$scratch"
    use_own_package_lists
    server=$(package_dependencies postgresql 'postgresql-[0-9]')
    echo "Fetching $server"
    apt-get -qq download "$server"
    dpkg-deb -x ./*.deb files
    # LLVM is large, and only for compiling queries.
    package_dependencies "$server" lib | grep -v llvm >files/libraries
    mv files "$folder"
    unset APT_CONFIG
  fi
  mapfile -t libraries <"$folder/libraries"
  install_packages "${libraries[@]}"
)

# unpack_package PACKAGE NAME: for a server that would start if it were installed. Unpacks it into
# ~/.cache/provost/NAME.
unpack_package() (
  set -e
  local folder=${XDG_CACHE_HOME:-$HOME/.cache}/provost/$2
  [[ ! -d $folder ]] || return 0
  mkdir -p "${folder%/*}"
  scratch=$(mktemp -d "$folder.XXXXXX")
  trap 'rm -rf "$scratch"' EXIT
  cd "$scratch"
  use_own_package_lists
  echo "Fetching $1"
  apt-get -qq download "$1"
  dpkg-deb -x ./*.deb files
  mv files "$folder"
)

fetch_sshd() {
  # Of the server's libraries, only this one comes with neither the base system nor the client.
  install_packages openssh-client libwrap0
  unpack_package openssh-server sshd
}

# The engines would start if they were installed. Their runtimes and libraries would not.
fetch_container_engines() {
  install_packages runc runsc conmon tini iptables containernetworking-plugins squashfs-tools \
    golang-github-containers-common libdevmapper1.02.1 libgpgme11 libsubid4
  unpack_package docker.io docker
  unpack_package containerd containerd
  unpack_package podman podman
}

fetch_kubernetes() {
  local folder=${XDG_CACHE_HOME:-$HOME/.cache}/provost/kubectl
  # A folder without Helm is fetched again.
  [[ -x $folder/bin/helm ]] || rm -f "$folder/bin/kubectl"
  fetch_from_conda kubectl kubernetes-{server,node,client}=1.34.3 kubernetes-helm=4.2.0 etcd
}

fetch_registry() {
  unpack_package docker-registry registry
}

fetch_prometheus() {
  unpack_package prometheus prometheus
}

# Makes the smallest system of this distribution, from its own package source, as the one layer of
# an image: ~/.cache/provost/debian/layer.tar.gz, with the hash of the plain archive in diff_id.
make_debian_layer() (
  set -e -o pipefail
  local folder=${XDG_CACHE_HOME:-$HOME/.cache}/provost/debian release source as_root=()
  [[ ! -d $folder ]] || return 0
  install_packages debootstrap
  ((EUID == 0)) || as_root=(sudo)
  release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
  # shellcheck disable=SC2016 # The fields are apt's.
  source=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' \
    "Release: $release" 'Component: main' | sed -n 1p)
  mkdir -p "${folder%/*}"
  scratch=$(mktemp -d "$folder.XXXXXX")
  trap '"${as_root[@]}" rm -rf --one-file-system "$scratch"' EXIT
  cd "$scratch"
  echo "Making an image of $release"
  "${as_root[@]}" debootstrap --variant=minbase "$release" root "$source" >log || { tail log; exit 1; }
  mkdir image
  "${as_root[@]}" tar -C root --numeric-owner --exclude='./dev/*' --exclude='*.deb' \
    --exclude='./var/cache/apt/*.bin' --exclude='./var/lib/apt/lists/*_*' -c . >layer.tar
  echo "sha256:$(sha256sum <layer.tar | cut -d ' ' -f 1)" >image/diff_id
  gzip -1 <layer.tar >image/layer.tar.gz
  mv image "$folder"
)

# fetch_from_conda NAME [PACKAGE...]: puts conda-forge's build of a program that the distributions lack in
# ~/.cache/provost/NAME.
fetch_from_conda() {
  local folder=${XDG_CACHE_HOME:-$HOME/.cache}/provost/$1
  [[ ! -x $folder/bin/$1 ]] || return 0
  if ! command -v micromamba >/dev/null; then
    echo "There is no micromamba to fetch $1. The tests marked needs_${1//./_} are left out." >&2
    return
  fi
  echo "Fetching $1"
  rm -rf "$folder"
  micromamba create --quiet --yes --prefix "$folder" --override-channels -c conda-forge "${2:-$1}" "${@:3}" ||
    echo "$1 could not be fetched. The tests marked needs_${1//./_} cannot run." >&2
}

fetch_vault() {
  fetch_from_conda vault
}

fetch_opa() {
  fetch_from_conda opa
}

fetch_minio() {
  fetch_from_conda minio minio-server
}

# The JavaScript SDKs of E2B need a later one than the distributions have.
fetch_node() {
  fetch_from_conda node nodejs=22
}

# fetch_from_npm NAME PACKAGE@VERSION...: puts them in ~/.cache/provost/NAME/node_modules.
fetch_from_npm() {
  local folder=${XDG_CACHE_HOME:-$HOME/.cache}/provost/$1 package missing=()
  shift
  for package in "$@"; do
    grep -qs "\"version\": \"${package##*@}\"" "$folder/node_modules/${package%@*}/package.json" ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Fetching $*"
  rm -rf "$folder"
  npm install --silent --prefix "$folder" --no-package-lock --ignore-scripts --omit=optional \
    --no-audit --no-fund "$@"
}

# The tests run it only in a sandbox.
fetch_coding_agent() {
  fetch_from_npm coding-agent @anthropic-ai/claude-code@2.0.77
}

# Its version 9 needs Node 22.
fetch_oidc_provider() {
  fetch_from_npm oidc-provider oidc-provider@8.8.1
}

# The installers of each kind of registry, a real one for npm, and the schemas of CycloneDX.
fetch_package_tools() {
  install_packages python3-pip maven
  [[ -x /usr/local/go/bin/go || -x /usr/bin/go ]] || install_packages golang-go
  fetch_from_conda cargo rust
  fetch_from_npm verdaccio verdaccio@6.1.6
  fetch_from_pypi cyclonedx
}

# The official SDKs: `sdk` speaks the protocol with sessions, and `server` the one without.
fetch_mcp_servers() {
  fetch_from_npm mcp @modelcontextprotocol/{sdk@1.32.3,server@2.6.0,node@2.1.2}
}

# `sdk` has the client of the revisions with sessions. The conformance suite needs Node 22.
fetch_mcp_clients() {
  fetch_from_npm mcp-clients \
    @modelcontextprotocol/{sdk@1.32.3,client@2.6.0,conformance@0.2.0-alpha.12}
}

# Neither brings a browser.
fetch_cdp_clients() {
  fetch_from_npm cdp-clients playwright-core@1.66.1 puppeteer-core@24.43.1
}

fetch_e2b_sdks() {
  fetch_from_npm e2b e2b@2.62.1 @e2b/code-interpreter@2.9.1 @e2b/desktop@2.4.0
  fetch_from_pypi e2b-desktop
  install_packages xvfb xfce4-session xfwm4 xfdesktop4 xfce4-panel dbus-x11 x11-utils xdotool \
    x11-xserver-utils scrot xdg-utils desktop-file-utils libgtk-3-bin x11vnc novnc net-tools \
    procps xterm
  install_chromium
}

# Biome, the linter and formatter, is one program in a package for each processor.
fetch_typescript_tools() {
  command -v npm >/dev/null || install_packages nodejs npm
  fetch_from_npm typescript typescript@6.0.3 @types/node@20.19.43 \
    "@biomejs/cli-linux-$(node --print process.arch)@2.6.12"
  fetch_from_npm console-types @types/react@18.3.33 @types/react-dom@18.3.7
}

# Those that the Python SDK has adapters for.
fetch_agent_frameworks() {
  local python=${XDG_CACHE_HOME:-$HOME/.cache}/provost/python3.12/bin/python3.12
  fetch_from_pypi agent-frameworks
  fetch_from_conda python3.12 python=3.12
  [[ ! -x $python ]] || fetch_from_pypi openhands "$python"
}

install_end_to_end_packages() {
  install_packages curl jq ca-certificates iproute2 postgresql-client
  [[ -x /usr/bin/javac ]] || install_packages default-jdk-headless
  install_packages git bubblewrap qemu-system-x86 busybox-static cpio e2fsprogs skopeo uidmap
  install_packages xvfb openbox fonts-dejavu-core l3afpad xterm python3-tk x11-xserver-utils
  install_chromium
  # Without munkres, matplotlib's fonttools takes SciPy, whose Boost conflicts with the build's.
  install_packages python3-ipykernel python3-matplotlib python3-munkres python3-pandas
  # A sandbox sees the system's folders, and not a Node that a version manager put in a home.
  [[ -x /usr/bin/node || -x /usr/local/bin/node ]] || install_packages nodejs
  [[ -x /usr/bin/npm || -x /usr/local/bin/npm ]] || install_packages npm
}
