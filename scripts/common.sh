# shellcheck shell=bash
# Sourced by the other scripts. Everything that they download goes in .cache/.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=$root/.cache
venv=$cache/venv

say() { printf '\n== %s\n' "$*" >&2; }

fail() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# usage: when_apt_is_free COMMAND...
# A new machine often runs its own upgrades for some minutes. apt's DPkg::Lock::Timeout would wait
# for only one of its locks.
when_apt_is_free() {
  local errors is_first=true deadline=$((SECONDS + 900))
  until errors=$("$@" 2>&1 >/dev/null); do
    if [[ $errors != *"Could not get lock"* ]] || ((SECONDS >= deadline)); then fail "$errors"; fi
    ! $is_first || say "Waiting for another program to release apt's lock"
    is_first=false
    sleep 2
  done
}

# Installs those of the Debian packages that are missing.
need_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu, so make sure that you have the likes of: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "Installing ${missing[*]}"
  ((EUID == 0)) || as_root=(sudo)
  when_apt_is_free "${as_root[@]}" env LC_ALL=C apt-get update -qq
  when_apt_is_free "${as_root[@]}" env LC_ALL=C DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

need_venv() {
  [[ -x $venv/bin/pip ]] && return
  need_packages python3 python3-venv ca-certificates
  python3 -m venv "$venv"
}

need_python_tools() {
  need_venv
  cmp -s "$root/scripts/requirements.txt" "$venv/requirements.txt" && return
  "$venv/bin/pip" install -q -r "$root/scripts/requirements.txt"
  cp "$root/scripts/requirements.txt" "$venv/"
}

# usage: unpack_wheels FOLDER PATH_WITHIN_WHEELS REQUIREMENT...
unpack_wheels() {
  local folder=$1 within=$2
  shift 2
  [[ $(cat "$folder/wheels" 2>/dev/null) == "$*" ]] && return
  say "Fetching $*"
  need_venv
  rm -rf "$folder" "$folder.part"
  "$venv/bin/pip" install -q --no-deps --no-compile --target "$folder.part" "$@"
  mv "$folder.part/$within" "$folder"
  rm -rf "$folder.part"
  echo "$*" >"$folder/wheels"
}

need_cuda_13_wheels() {
  unpack_wheels "$cache/nvidia/13" nvidia/cu13 nvidia-cuda-cupti==13.0.85 \
    nvidia-cuda-runtime==13.0.96 nvidia-cuda-crt==13.0.88 nvidia-nvtx==13.0.85
}

need_nvml_header() { unpack_wheels "$cache/nvidia/nvml" nvidia/cu13 nvidia-nvml-dev==13.0.87; }

# What the hooks of Vulkan, OpenGL and the codecs are generated from.
need_graphics_headers() {
  need_packages python3 libvulkan-dev khronos-api libegl-dev libffmpeg-nvenc-dev
  unpack_wheels "$cache/nvidia/nvjpeg" nvidia/cu13 nvidia-nvjpeg==13.0.1.86
}

# What building the tests takes. The CUPTI doubles are built against, and run with, these three.
need_test_dependencies() {
  need_packages libgtest-dev libgmock-dev glslang-tools libgl-dev libglx-dev libopengl-dev libx11-dev
  need_cuda_13_wheels
  unpack_wheels "$cache/nvidia/12" nvidia/cuda_cupti nvidia-cuda-cupti-cu12==12.4.127
  unpack_wheels "$cache/nvidia/13.5" nvidia/cu13 nvidia-cuda-cupti==13.5.76
  need_python_tools
}
