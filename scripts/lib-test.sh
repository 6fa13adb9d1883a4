# shellcheck shell=bash
# Shared by the scripts that run tests.
# shellcheck source=scripts/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# unless_found COMMAND PACKAGE   For what is often installed by other means, or in another flavour.
unless_found() {
    PATH=$PATH:/usr/sbin command -v "$1" >/dev/null || echo "$2"
}

# packages_for PART   What a part of scripts/test needs, beside what the build does.
packages_for() {
    case $1 in
    lint)
        echo libcmocka-dev clang-format clang-tidy shellcheck flake8 mypy yamllint
        unless_found tsc node-typescript
        ;;
    unit) echo libcmocka-dev clang libclang-rt-dev ;;
    threads)
        # What the tests import, which pytest needs even for those that it does not run.
        echo openssl python3-pytest python3-pytest-xdist python3-cryptography python3-grpcio python3-h11 \
            python3-h2 python3-jsonschema python3-requests python3-selenium python3-websockets python3-yaml
        ;;
    e2e | posix)
        packages_for threads
        echo libcmocka-dev curl git wget nghttp2-client chromium chromium-driver python3-aiohttp python3-httpbin \
            python3-httplib2 node-har-schema microsocks iproute2 systemd groff-base zsh fish python3-markdown-it
        unless_found node nodejs
        unless_found squid squid-openssl
        ;;
    long)
        packages_for e2e
        echo firefox-esr libokhttp-java junit5 libgoogle-gson-java python3-boto3 dpkg-dev file lintian ninja-build
        unless_found promtool prometheus
        unless_found npm npm
        unless_found go golang-go
        unless_found javac default-jdk-headless
        ;;
    esac
}

need_packages_for() {
    local part packages
    mapfile -t packages < <(for part; do packages_for "$part"; done | tr ' ' '\n' | sort -u)
    need_packages "${build_packages[@]}" "${packages[@]}"
}

cores=$(getconf _NPROCESSORS_ONLN)
# Debian's python3-* packages belong to Debian's Python, which need not be first on PATH.
python=/usr/bin/python3
export PYTHONDONTWRITEBYTECODE=1

need_node_modules() {
    local folder=$root/build-test/node
    ! cmp -s "$root/tests/e2e/programs/package.json" "$folder/installed.json" || return 0
    install -D -m 644 -t "$folder" "$root/tests/e2e/programs/package.json"
    npm install --prefix "$folder" --ignore-scripts --no-audit --no-fund --loglevel=error >&2
    cp "$folder/package.json" "$folder/installed.json"
}

# run_pytest BUILD_FOLDER [PYTEST_ARG]...
run_pytest() {
    # Most of their time is spent waiting, so there are more processes than cores.
    RETRYD=$root/$1/retryd "$python" -m pytest -q --dist loadgroup -n "$((cores + 4))" tests/e2e "${@:2}"
}
