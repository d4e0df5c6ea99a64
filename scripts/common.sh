# shellcheck shell=bash
# Sourced by the other scripts: where the project is, and how to install for it and build it.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

is_installed() {
    local name
    for name; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' -- "$name" 2>/dev/null) == installed ]] && return
    done
    return 1
}

# Prints the first of the names that apt can install, or nothing if the last name is "-".
first_available() {
    local name
    for name; do
        [[ $name == - ]] && return
        if LC_ALL=C apt-cache policy "$name" 2>/dev/null | grep -E 'Candidate: [0-9]' >/dev/null; then
            echo "$name"
            return
        fi
    done
    echo "none of these packages is available: $*" >&2
    return 1
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Prints the lines of packages.txt, without their job, that are for these jobs and not yet met.
missing_packages() {
    local job line names
    while read -r job line; do
        read -ra names <<<"${line//KERNEL/$(uname -r)}"
        if [[ -n $job && " $* " == *" $job "* ]] && ! is_installed "${names[@]}"; then
            echo "${names[*]}"
        fi
    done <"$root/scripts/packages.txt"
}

# install_packages JOB...
install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "not Debian or Ubuntu: assuming that the packages in docs/building.md are installed" >&2
        return
    fi
    local missing names name chosen=()
    missing=$(missing_packages "$@")
    [[ -n $missing ]] || return 0

    as_root apt-get update -qq >&2
    while read -ra names; do
        name=$(first_available "${names[@]}")
        [[ -z $name ]] || chosen+=("$name")
    done <<<"$missing"
    ((${#chosen[@]} > 0)) || return 0
    echo "installing ${chosen[*]}" >&2
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y --no-install-recommends "${chosen[@]}" </dev/null >&2
}

# build FOLDER [MESON OPTION...]: quiet unless it fails, so that standard output stays the program's.
build() {
    local folder=$root/$1 log
    shift
    if [[ ! -f $folder/build.ninja ]]; then
        log=$(meson setup "$@" "$folder" "$root" 2>&1) || { echo "$log" >&2; return 1; }
    elif (($# > 0)); then
        meson configure "$@" "$folder" >/dev/null
    fi
    log=$(ninja -C "$folder" 2>&1) || { echo "$log" >&2; return 1; }
}
