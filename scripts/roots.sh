# shellcheck shell=bash
# Sourced after common.sh: the roots of other Debian systems, to build against or to test in. Each
# is made once, and kept until its folder is deleted. Making or entering one needs root.
roots=${PERF_LEAK_ROOTS:-/var/tmp/perf-leak-roots}

# bootstrap FOLDER SUITE [MMDEBSTRAP OPTION...]: a folder that exists is whole.
bootstrap() {
    local folder=$1 suite=$2
    shift 2
    [[ ! -d $folder ]] || return 0
    install_packages roots
    echo "making $folder" >&2
    as_root mkdir -p "$roots"
    as_root rm -rf --one-file-system "$folder.unfinished"
    as_root mmdebstrap --quiet "$@" "$suite" "$folder.unfinished" </dev/null >&2
    as_root mv "$folder.unfinished" "$folder"
}

# native_root SUITE: prints the folder of a small system that has apt.
native_root() {
    bootstrap "$roots/$1" "$1" --variant=apt --include=mount && echo "$roots/$1"
}

# arm64_root JOB...: prints a folder with the files of those jobs' packages, for this machine's
# release. No program of theirs is run, so they are not configured.
arm64_root() {
    local suite packages folder
    # shellcheck disable=SC1091
    suite=$(. /etc/os-release && echo "$VERSION_CODENAME")
    packages=$(awk -v jobs=" $* " 'index(jobs, " " $1 " ") && NF { print $2 }' "$root/scripts/packages.txt")
    folder=$roots/$suite-arm64-$(cksum <<<"$packages" | cut -d ' ' -f 1)
    bootstrap "$folder" "$suite" --variant=extract --architectures=arm64 --include="$packages" \
        --hook-dir=/usr/share/mmdebstrap/hooks/merged-usr --skip=check/qemu && echo "$folder"
}

# in_root FOLDER COMMAND...: runs it there, in the project's folder, with mounts of its own.
in_root() {
    # shellcheck disable=SC2016
    as_root unshare --mount bash -ec '
        project=$1 folder=$2
        shift 2
        mount --bind "$folder" "$folder"
        mkdir -p "$folder$project"
        for shared in /proc /sys /dev "$project"; do mount --rbind "$shared" "$folder$shared"; done
        cd "$folder"
        pivot_root . mnt
        cd "$project"
        export PATH=/usr/sbin:/usr/bin:/sbin:/bin
        umount --lazy /mnt
        exec "$@"' bash "$root" "$@"
}
