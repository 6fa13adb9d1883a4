# shellcheck shell=bash
# Shared by the scripts: where the project is, which packages it needs, and how it is built.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

build_packages=(gcc libc6-dev cmake make pkg-config libevent-dev libcurl4-openssl-dev libinih-dev
    libc-ares-dev libjansson-dev libnghttp2-dev libssl-dev libcrypt-dev libsystemd-dev uthash-dev zlib1g-dev
    libbrotli-dev libzstd-dev libxxhash-dev ca-certificates)

homebrew_packages=(cmake pkgconf libevent curl inih c-ares jansson libnghttp2 openssl@3 libxcrypt uthash zlib
    brotli zstd xxhash)

# Some of them are not linked into Homebrew's prefix, since macOS has its own.
need_homebrew_packages() {
    local package
    for package in "${homebrew_packages[@]}"; do
        brew list --versions "$package" >/dev/null || brew install "$package" >&2
        PKG_CONFIG_PATH=$(brew --prefix "$package")/lib/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
    done
    export PKG_CONFIG_PATH
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Debian starts a service as it installs it, and again at each boot. The packages' scripts do the first
# with two commands, which do nothing on the PATH that they get here. The second is undone afterwards.
install_without_services() {
    local stand_ins command service status=0
    stand_ins=$(mktemp -d)
    for command in invoke-rc.d deb-systemd-invoke; do ln -s /bin/true "$stand_ins/$command"; done
    as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
        apt-get install -y -qq --no-install-recommends --no-remove \
        -o "DPkg::Path=$stand_ins:/usr/sbin:/usr/bin:/sbin:/bin" "$@" >/dev/null || status=$?
    rm -r "$stand_ins"
    for service in $(dpkg-query -L "$@" 2>/dev/null | sed -n 's|^/etc/init\.d/||p'); do
        as_root update-rc.d "$service" disable >&2
    done
    return "$status"
}

# Installs those of the named Debian packages that are missing. On a Mac, only what the build needs.
need_packages() {
    if [[ $OSTYPE == darwin* ]] && command -v brew >/dev/null; then
        need_homebrew_packages
        return
    fi
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian or Ubuntu. Make sure that you have your system's version of:" >&2
        echo "  $*" >&2
        return
    fi
    local package missing=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing$( ((EUID == 0)) || echo ", with sudo"): ${missing[*]}" >&2
    as_root apt-get update -qq >&2
    install_without_services "${missing[@]}"
}

# build FOLDER [CMAKE_OPTION]...   Says nothing unless it fails.
build() {
    local folder=$root/$1 output
    shift
    [[ -x $folder/retryd ]] || echo "Building in $folder" >&2
    if ! output=$(cmake -S "$root" -B "$folder" "$@" 2>&1 &&
        cmake --build "$folder" --parallel "$(getconf _NPROCESSORS_ONLN)" 2>&1); then
        tail -n 60 <<<"$output" >&2
        return 1
    fi
}

# Sets RETRYD to a binary, and builds one unless the caller has named it.
need_retryd() {
    [[ -z ${RETRYD:-} ]] || return 0
    need_packages "${build_packages[@]}"
    build build
    export RETRYD=$root/build/retryd
}

# copy_library_headers FOLDER [HEADER]...   For a build against another C library: this machine's
# headers of all the others.
copy_library_headers() {
    local folder name header
    mkdir -p "$1"
    for folder in /usr/include "/usr/include/$(cc -print-multiarch)"; do
        for name in 'ares*.h' brotli curl event2 ini.h 'jansson*.h' nghttp2 openssl uthash.h xxhash.h zconf.h zlib.h \
            'zstd*.h' "${@:2}"; do
            for header in "$folder"/$name; do
                [[ ! -e $header ]] || cp -r "$header" "$1"
            done
        done
    done
    sed '/sys\/cdefs.h/d; s/__THROW\|__BEGIN_DECLS\|__END_DECLS//; s/__nonnull *(([0-9, ]*))//' \
        /usr/include/crypt.h >"$1/crypt.h"
}

# compile_sources FOLDER VARIANT_TO_LEAVE_OUT COMPILER [ARG]...   With the headers in FOLDER/include.
compile_sources() (
    local layer layers=()
    for layer in "$root"/src/*/; do layers+=(-iquote "$layer"); done
    cd "$1" || exit # the objects land in the current folder
    find "$root/src" -name '*.c' -not -path "*/os/$2/*" -print0 |
        xargs -0 -n 1 -P "$(getconf _NPROCESSORS_ONLN)" "${@:3}" -std=gnu11 -O0 -c -Wall -Wextra \
            -Wno-missing-field-initializers -Werror -DRETRYD_VERSION='""' -I"$root/include" "${layers[@]}" \
            -isystem "$1/include"
)
