# shellcheck shell=bash
# Sourced after common.sh: the roots of other Debian systems, to build against or to test in. Each
# is made once, and kept until its folder is deleted. Making or entering one needs root.
shopt -s inherit_errexit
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
    as_root mmdebstrap --quiet "$@" "$suite" "$folder.unfinished" </dev/null >&2 || return
    as_root mv "$folder.unfinished" "$folder"
}

own_release() {
    # shellcheck disable=SC1091
    (. /etc/os-release && echo "${VERSION_CODENAME-}")
}

# native_root SUITE: prints the folder of a small system that has apt.
native_root() {
    bootstrap "$roots/$1" "$1" --variant=apt --include=mount && echo "$roots/$1"
}

# packages_of JOB: the first choice in each of its lines.
packages_of() {
    # shellcheck disable=SC2154
    awk -v job="$1" '$1 == job { print $2 }' "$root/scripts/packages.txt"
}

# arm64_root PACKAGE...: prints a folder with their files, for this machine's release. No program
# of theirs is run, so they are not configured. Links are made relative, for the cross linker.
arm64_root() {
    local suite folder
    suite=$(own_release)
    folder=$roots/$suite-arm64-$(cksum <<<"$*" | cut -d ' ' -f 1)
    # shellcheck disable=SC2016
    bootstrap "$folder" "$suite" --variant=extract --architectures=arm64 --include="$*" \
        --setup-hook=/usr/share/mmdebstrap/hooks/merged-usr/setup00.sh --skip=check/qemu \
        --extract-hook='find "$1/usr/lib" -type l -lname "/*" -printf "%l\0%p\0" |
            xargs -0 -r -n 2 sh -c "ln -sfrn \"$1\$0\" \"\$1\""' && echo "$folder"
}

libraries_to_build() {
    packages_of build | grep -e '-dev$'
    packages_of package
}

# arm64_guest: prints the root of a machine that can run the live tests. What its packages' scripts
# would have done, and the tests need, is done here.
arm64_guest() {
    local packages folder
    mapfile -t packages < <(packages_of guest && libraries_to_build)
    folder=$(arm64_root "${packages[@]}")
    if [[ ! -e $folder/etc/passwd ]]; then
        as_root /usr/bin/python3 -m compileall -qq -j 0 -s "$folder" -p / "$folder"/usr/lib/python3* || true
        as_root ln -sf gcc "$folder/usr/bin/cc"
        as_root ln -sf mawk "$folder/usr/bin/awk"
        as_root cp "$folder/usr/share/base-passwd/group.master" "$folder/etc/group"
        as_root cp "$folder/usr/share/base-passwd/passwd.master" "$folder/etc/passwd"
    fi
    as_root mkdir -p "$folder"/{proc,sys,dev,tmp} "$folder$root"
    echo "$folder"
}

# build_arm64 FOLDER [MESON OPTION...]: as `build`, with the cross compiler.
build_arm64() {
    local libraries sysroot folder=$1
    shift
    install_packages build cross
    mapfile -t libraries < <(libraries_to_build)
    sysroot=$(arm64_root "${libraries[@]}" libcmocka-dev)
    if [[ -f $root/$folder/build.ninja ]]; then
        build "$folder" "$@"
        return
    fi
    mkdir -p "$root/$folder"
    cat >"$root/$folder/cross.ini" <<END
[binaries]
c = ['aarch64-linux-gnu-gcc', '--sysroot=$sysroot', '-B$sysroot/usr/lib/aarch64-linux-gnu']
ar = 'aarch64-linux-gnu-ar'
strip = 'aarch64-linux-gnu-strip'
pkgconfig = 'pkg-config'
[properties]
sys_root = '$sysroot'
pkg_config_libdir = '$sysroot/usr/lib/aarch64-linux-gnu/pkgconfig:$sysroot/usr/share/pkgconfig'
[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
END
    build "$folder" --cross-file "$root/$folder/cross.ini" "$@"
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
