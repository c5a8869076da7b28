# shellcheck shell=bash
# Debian roots for the package and VM tests. Needs root.

# shellcheck source=scripts/machine.sh
. "$(dirname "${BASH_SOURCE[0]}")/../../scripts/machine.sh"
work=$HEADGATE_VM_DIR
export DEBIAN_FRONTEND=noninteractive LC_ALL=C.UTF-8

[ "$EUID" = 0 ] || die "making a Debian root needs root; run this with sudo"
install_packages mmdebstrap
mkdir -p "$work"

# bootstrap SUITE ROOT: a minimal Debian from this machine's own mirror, unless ROOT is one already.
bootstrap() {
    local mirror
    [ ! -e "$2/etc/debian_version" ] || return 0
    # shellcheck disable=SC2016 # apt expands it
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    [ -n "$mirror" ] || die "apt knows no Debian mirror; run apt-get update"
    nice mmdebstrap --variant=apt "$1" "$2" "$mirror" "deb $mirror $1-backports main"
}

# enter ROOT COMMAND...: its mounts and processes end with the command.
enter() {
    # shellcheck disable=SC2016 # the inner shell expands it
    nice unshare --mount --pid --fork --kill-child sh -ec '
        mount -t proc proc "$1/proc"
        mount --rbind /sys "$1/sys"
        mount --rbind /dev "$1/dev"
        PATH=/usr/sbin:/usr/bin exec chroot "$@"' sh "$@"
}

# install_in ROOT PACKAGE...
install_in() {
    enter "$1" apt-get -qq update
    enter "$1" apt-get -qq install -y --no-install-recommends "${@:2}" > /dev/null
}

# build_package SUITE ROOT [TREE FOLDER]: builds this tree into ROOT/package, or another into ROOT/FOLDER.
# The log is ROOT/build.log.
build_package() {
    local tree=${3:-$top} folder=${4:-package}
    bootstrap "$1" "$2"
    rm -rf "$2/src" "${2:?}/$folder"
    mkdir "$2/src"
    tar -C "$tree" --exclude='./build*' --exclude='./.*' -c . | tar -C "$2/src" -x
    enter "$2" /src/scripts/package "/$folder" > "$2/build.log" 2>&1 ||
        die "the package does not build on $1; see $2/build.log"
}
