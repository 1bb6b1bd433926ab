# shellcheck shell=bash disable=SC2154 # scripts/common.sh is sourced first.
# The compiler and the libraries that the portable packages are built with.

# Debian 12's GCC version, so that the tests and the packages share one.
conda_packages=("gxx_impl_linux-${conda_processor:=$(uname -m | sed s/x86_//)}=12.4.0"
  "sysroot_linux-$conda_processor=2.28" elfutils=0.194 libsqlite=3.53.4 zlib=1.3.2 isa-l=2.32.1)
# Only their headers, and libiberty's demangler, which asks nothing new of glibc.
debian_packages=(libfmt-dev libcli11-dev libprotozero-dev libtomlplusplus-dev nlohmann-json3-dev
  libiberty-dev)

# usage: conda_field PACKAGE KEY
conda_field() {
  "$venv/bin/python" -c 'import json, sys; print(json.load(open(sys.argv[1]))[sys.argv[2]])' \
    "$environment/conda-meta/$1"-[0-9]*.json "$2"
}

collect_licenses() {
  local package texts licenses=$environment/licenses
  mkdir -p "$licenses"/{elfutils,gcc}
  for package in elfutils isa-l libsqlite libzlib zstd liblzma bzip2; do
    texts=$(conda_field "$package" extracted_package_dir)/info/licenses
    [[ $package == libsqlite ]] || cp -rT "$texts" "$licenses/$package"
    echo "$package $(conda_field "$package" version)"
  done >"$licenses/VERSIONS"
  cp -r "$(conda_field elfutils extracted_package_dir)/info/recipe" "$licenses/elfutils/"
  # The LGPL and the runtime exception are additions to the GPL.
  cp /usr/share/common-licenses/GPL-3 "$licenses/elfutils/"
  cp /usr/share/common-licenses/GPL-3 "$environment/share/licenses/libstdc++/RUNTIME.LIBRARY.EXCEPTION" "$licenses/gcc/"
  echo "gcc $(conda_field "gxx_impl_linux-$conda_processor" version)" >>"$licenses/VERSIONS"

  for package in "${debian_packages[@]}"; do
    install -D -m 644 "/usr/share/doc/$package/copyright" "$licenses/${package%-dev}/copyright"
  done
  cp /usr/share/common-licenses/GPL-2 "$licenses/libiberty/"
  dpkg-query -W -f='${Package} ${Version}\n' "${debian_packages[@]}" | sed 's/-dev / /' >>"$licenses/VERSIONS"
}

# Sets $environment.
need_portable_environment() {
  need_venv
  need_packages "${debian_packages[@]}"
  environment=$(realpath "$cache")/portable
  local wanted="${conda_packages[*]} ${debian_packages[*]}"
  if [[ $(cat "$environment/packages" 2>/dev/null) != "$wanted" ]]; then
    command -v micromamba >/dev/null || fail "micromamba is needed, to fetch conda-forge's compiler and glibc 2.28"
    say "Fetching ${conda_packages[*]}"
    rm -rf "$environment"
    CONDA_OVERRIDE_GLIBC=2.28 micromamba create -y -q -p "$environment" --override-channels -c conda-forge \
      "${conda_packages[@]}" >/dev/null
    # This compiler would put its own folder in the RPATH of all that it links.
    sed -i -E 's/%\{!static:-rpath [^}]*\}//' "$environment"/lib/gcc/*/*/specs
    # It would rename the calls of glibc's iconv to those of GNU libiconv, which is not shipped.
    rm -f "$environment/include/iconv.h"
    mkdir "$environment/debian"
    dpkg -L "${debian_packages[@]}" | grep -E '^/usr/(include|lib|share/cmake)/' | while IFS= read -r file; do
      [[ -d $file ]] || cp --parents "$file" "$environment/debian"
    done
    # fmt's CMake package refuses to load unless its library is there, though that is not linked.
    cp --parents /usr/lib/*/libfmt.so.* "$environment/debian"
    collect_licenses
    echo "$wanted" >"$environment/packages"
  fi
  cmp -s "$root/packaging/portable.cmake" "$environment/portable.cmake" || cp "$root/packaging/portable.cmake" "$environment/"
}
