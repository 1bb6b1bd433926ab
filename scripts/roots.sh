# shellcheck shell=bash disable=SC2154 # scripts/common.sh is sourced first.
# Throwaway root file systems, for the checks that must not see this machine or the checkout.

roots=/var/cache/gpuprof-roots
tester=1000

as_root() {
  if ((EUID == 0)); then "$@"; else sudo --preserve-env "$@"; fi
}

# usage: empty_root NAME
# Sets $box, which the functions below work in.
empty_root() {
  box=$roots/$1
  as_root rm -rf --one-file-system "$box"
  as_root mkdir -p "$box"/{dev,etc,proc,sys,tmp,home/tester}
  as_root chmod 1777 "$box/tmp"
  as_root chown "$tester:$tester" "$box/home/tester"
}

# usage: debian_root NAME
debian_root() {
  if [[ ! -d $roots/pristine ]]; then
    need_packages debootstrap debian-archive-keyring ca-certificates
    say "Making a minimal Debian root"
    empty_root unfinished
    as_root debootstrap --variant=minbase bookworm "$box" ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"} >/dev/null
    inside useradd --uid "$tester" --no-create-home tester
    as_root mv "$box" "$roots/pristine"
  fi
  empty_root "$1"
  as_root cp -a "$roots/pristine/." "$box"
  # pip reaches its index the way that it does outside, which may be through a proxy.
  as_root cp /etc/resolv.conf /etc/hosts "$box/etc/"
  as_root cp /etc/ssl/certs/ca-certificates.crt "$box/etc/outside-ca.crt"
}

remove_root() { as_root rm -rf --one-file-system "$box"; }

# usage: enter USER FOLDER COMMAND...
# The mounts, and any process that the command leaves, end with it. If $is_offline is set, it has no
# network.
enter() {
  local name variables=(PATH=/usr/local/bin:/usr/bin:/usr/sbin:/bin:/sbin PIP_CERT=/etc/outside-ca.crt)
  if (($1 == 0)); then variables+=(HOME=/root); else variables+=(HOME=/home/tester); fi
  for name in http_proxy https_proxy no_proxy PIP_INDEX_URL PIP_DEFAULT_TIMEOUT; do
    [[ -z ${!name:-} ]] || variables+=("$name=${!name}")
  done
  # shellcheck disable=SC2016
  as_root env -i "${variables[@]}" unshare --mount --pid ${is_offline:+--net} --kill-child bash -ec '
    mount --bind "$0" "$0"
    mount -t proc proc "$0/proc"
    mount --rbind /sys "$0/sys"
    mount --rbind /dev "$0/dev"
    mount -t tmpfs tmpfs "$0/dev/shm"
    unshare --root="$0" --setuid="$1" --setgid="$1" --wd="$2" -- "${@:3}"
    exit' "$box" "$@"
}

inside() { enter 0 / "$@"; }
as_tester() { enter "$tester" /home/tester "$@"; }

install_inside() {
  inside apt-get update -qq
  inside env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null 2>&1 ||
    fail "apt-get could not install $* in $box"
}

# usage: check_out_inside FOLDER
# Writes HEAD's files. Done again, it touches only those that changed.
check_out_inside() {
  as_root mkdir -p "$box/$1"
  as_root env GIT_INDEX_FILE="$box/checkout.index" \
    git -C "$root" -c safe.directory='*' --work-tree="$box/$1" read-tree --reset -u HEAD
}
