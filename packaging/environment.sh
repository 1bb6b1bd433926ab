# shellcheck shell=bash disable=SC2154 # scripts/common.sh is sourced first.
# The compiler and the libraries that the portable packages are built with.

# Only their headers, and libiberty's demangler, which asks nothing new of glibc.
debian_packages=(libfmt-dev libcli11-dev libprotozero-dev libtomlplusplus-dev nlohmann-json3-dev
  libiberty-dev)
# What the hooks of graphics and video are generated from.
licensed_packages=("${debian_packages[@]}" libvulkan-dev khronos-api libffmpeg-nvenc-dev)

# usage: conda_field PREFIX PACKAGE KEY
conda_field() {
  "$venv/bin/python" -c 'import json, sys; print(json.load(open(sys.argv[1]))[sys.argv[2]])' \
    "$1/conda-meta/$2"-[0-9]*.json "$3"
}

# usage: conda_create PREFIX ARGUMENT...
conda_create() {
  CONDA_OVERRIDE_GLIBC=2.28 micromamba create -y -q -p "$1" --override-channels -c conda-forge "${@:2}" >/dev/null
}

# usage: collect_licenses PREFIX PACKAGE...
# Those of the conda packages in PREFIX, of the compiler's runtime, and of Debian's packages.
collect_licenses() {
  local package texts licenses=$environment/licenses
  mkdir -p "$licenses"/{elfutils,gcc}
  for package in "${@:2}"; do
    texts=$(conda_field "$1" "$package" extracted_package_dir)/info
    [[ $package == libsqlite ]] || cp -rT "$texts/licenses" "$licenses/$package"
    [[ $package != elfutils ]] || cp -r "$texts/recipe" "$licenses/elfutils/"
    echo "$package $(conda_field "$1" "$package" version)"
  done >>"$licenses/VERSIONS"
  # The LGPL and the runtime exception are additions to the GPL.
  cp /usr/share/common-licenses/GPL-3 "$licenses/elfutils/"
  cp /usr/share/common-licenses/GPL-3 "$environment/share/licenses/gcc/RUNTIME.LIBRARY.EXCEPTION" "$licenses/gcc/"
  echo "gcc $(conda_field "$environment" "gxx_impl_linux-${processor#x86_}" version)" >>"$licenses/VERSIONS"

  for package in "${licensed_packages[@]}"; do
    install -D -m 644 "/usr/share/doc/$package/copyright" "$licenses/${package%-dev}/copyright"
  done
  cp /usr/share/common-licenses/GPL-2 "$licenses/libiberty/"
  dpkg-query -W -f='${Package} ${Version}\n' "${licensed_packages[@]}" | sed 's/-dev / /' >>"$licenses/VERSIONS"
}

# usage: make_environment CONDA_PACKAGE...
make_environment() {
  command -v micromamba >/dev/null || fail "micromamba is needed, to fetch conda-forge's compiler and glibc 2.28"
  say "Fetching $*"
  rm -rf "$environment"
  conda_create "$environment" "$@"
  # This compiler would put its own folder in the RPATH of all that it links.
  find "$environment/lib/gcc" -name specs -exec sed -i -E 's/%\{!static:-rpath [^}]*\}//' {} +
  # It would rename the calls of glibc's iconv to those of GNU libiconv, which is not shipped.
  rm -f "$environment/include/iconv.h"
  mkdir "$environment/debian"
  dpkg -L "${debian_packages[@]}" | grep -E '^/usr/(include|lib|share/cmake)/' | while IFS= read -r file; do
    [[ -d $file ]] || cp --parents "$file" "$environment/debian"
  done
  # fmt's CMake package refuses to load unless its library is there, though that is not linked.
  cp --parents /usr/lib/*/libfmt.so.* "$environment/debian"
}

# usage: need_portable_environment PROCESSOR
# Sets $environment.
need_portable_environment() {
  need_venv
  need_packages "${debian_packages[@]}"
  local processor=$1 packages wanted libraries=()
  if [[ $1 == "$(uname -m)" ]]; then
    environment=$(realpath "$cache")/portable
    # Debian 12's GCC version, so that the tests and the packages share one.
    packages=("gxx_impl_linux-${1#x86_}=12.4.0" "sysroot_linux-${1#x86_}=2.28" elfutils=0.194 libsqlite=3.53.4
      zlib=1.3.2 isa-l=2.32.1)
  else
    environment=$(realpath "$cache")/portable-$1
    packages=("gxx_impl_linux-$1=14.3.0" "sysroot_linux-$1=2.28")
    # The later builds of SQLite for aarch64 need ICU.
    libraries=(libsqlite=3.51.2=h022381a_0 zlib=1.3.2)
    need_packages qemu-user-static
  fi
  wanted="${packages[*]} ${libraries[*]} ${licensed_packages[*]}"
  if [[ $(cat "$environment/packages" 2>/dev/null) != "$wanted" ]]; then
    make_environment "${packages[@]}"
    if [[ $1 == "$(uname -m)" ]]; then
      collect_licenses "$environment" elfutils isa-l libsqlite libzlib zstd liblzma bzip2
    else
      conda_create "$environment/target" --platform "linux-$1" "${libraries[@]}"
      "$root/packaging/cross-libraries" "$environment"
      collect_licenses "$environment/target" libsqlite libzlib
    fi
    echo "$wanted" >"$environment/packages"
  fi
  cmp -s "$root/packaging/portable.cmake" "$environment/portable.cmake" || cp "$root/packaging/portable.cmake" "$environment/"
}
