# shellcheck shell=bash
# Sourced by the other scripts: installs what a build needs and points cargo at a prebuilt RocksDB.

POSTINO_CACHE=${POSTINO_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/postino}
POSTINO_RUST=1.95

have() { command -v "$1" >/dev/null; }

have_rust() { printf '%s\n' "rustc $POSTINO_RUST" "$(rustc --version 2>/dev/null)" | sort -VC; }

# Installs Debian packages, or says which ones to install by other means.
install_packages() {
  if ! have apt-get; then
    echo "postino needs these packages, or your system's equivalents: $*" >&2
    return 1
  fi
  local sudo=()
  [ "$(id -u)" = 0 ] || sudo=(sudo)
  echo "Installing $*" >&2
  "${sudo[@]}" apt-get update -qq >&2
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >&2
}

# Installs one conda-forge package into a folder of its own under the cache.
install_conda() {
  local folder=$1 package=$2
  [ ! -e "$folder/.complete" ] || return 0
  have micromamba || return 1
  echo "Installing $package from conda-forge" >&2
  rm -rf "$folder"
  micromamba create -q -y -p "$folder" -c conda-forge "$package" >&2 && touch "$folder/.complete"
}

need_java() {
  have javac || install_packages default-jdk-headless
  have mvn || install_packages maven
}

# Qpid Proton is compiled as it is installed, and finds TLS through pkg-config.
need_python() {
  have python3 || install_packages python3
  python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv
  [ -e "$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h" ] || install_packages python3-dev
  have openssl || install_packages openssl
  pkg-config --exists openssl 2>/dev/null || install_packages pkg-config libssl-dev
}

# Debian's npm is hundreds of packages, and takes minutes to install.
need_browser() {
  export PATH=$PATH:$POSTINO_CACHE/node-22/bin
  have npm || install_conda "$POSTINO_CACHE/node-22" nodejs=22 || install_packages nodejs npm
  have chromium || install_packages chromium
}

# Debian's package is only unpacked, since installing it would start a server.
need_promtool() {
  local folder=$POSTINO_CACHE/prometheus
  export PATH=$PATH:$folder/usr/bin
  have promtool || (
    # Installing anything brings the list of packages up to date.
    install_packages ca-certificates && mkdir -p "$folder" && cd "$folder" &&
      apt-get download -qq prometheus && dpkg --extract prometheus_*.deb .
  )
}

# Sets POSTINO_POSTGRES_BIN to the folder of the server's programs, which Debian keeps off the PATH.
need_postgres() {
  local debian='/usr/lib/postgresql/*/bin/pg_ctl' found
  have pg_ctl || compgen -G "$debian" >/dev/null || install_packages postgresql
  found=$(command -v pg_ctl || compgen -G "$debian" | sort -V | tail -n 1)
  POSTINO_POSTGRES_BIN=${POSTINO_POSTGRES_BIN:-$(dirname "$(realpath "$found")")}
}

need_debhelper() { have dh || install_packages debhelper; }

have c++ || install_packages build-essential
if have apt-get && ! compgen -G '/usr/lib/llvm-*/lib/libclang.so' >/dev/null; then
  install_packages libclang-dev
fi

if ! have_rust || ! cargo clippy --version >/dev/null 2>&1 || ! cargo fmt --version >/dev/null 2>&1; then
  if install_conda "$POSTINO_CACHE/rust-$POSTINO_RUST" "rust=$POSTINO_RUST"; then
    export PATH=$POSTINO_CACHE/rust-$POSTINO_RUST/bin:$PATH
  elif ! have_rust; then
    echo "postino needs Rust $POSTINO_RUST or later: install it from https://rustup.rs, or install micromamba" >&2
    return 1
  fi
fi

# The version must be the one that the rocksdb crate binds.
if [ -z "${ROCKSDB_LIB_DIR:-}" ]; then
  if install_conda "$POSTINO_CACHE/rocksdb-11.8.1" rocksdb=11.8.1; then
    export ROCKSDB_LIB_DIR=$POSTINO_CACHE/rocksdb-11.8.1/lib
  else
    echo "No prebuilt RocksDB (micromamba would fetch one): the first build takes about 15 minutes." >&2
  fi
fi
