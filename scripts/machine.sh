# shellcheck shell=bash
# Prepares a Debian 12 or 13 machine for the scripts beside this file, which source it.

top=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
export HEADGATE_BUILD=${HEADGATE_BUILD:-$top/build} PYTHONDONTWRITEBYTECODE=1
export HEADGATE_VM_DIR=${HEADGATE_VM_DIR:-/var/tmp/headgate-vm}
PATH=$PATH:/usr/sbin:/sbin

# The build's packages are read from the Debian package's Build-Depends, so that they are listed once.
mapfile -t build_packages < <(sed -n '/^Build-Depends:/,/^[A-Z]/ s/^ \+\([^ ,]*\).*/\1/p' "$top/scripts/debian/control")
build_packages+=(gcc libc6-dev ninja-build)
# shellcheck disable=SC2034 # for the scripts that source this file
{
    lab_packages=(ethtool iproute2 procps python3 util-linux)
    test_packages=(bash-completion clang clang-format clang-tidy dpdk dpdk-dev libcap2-bin libclang-rt-dev
        libcmocka-dev prometheus python3-pytest python3-pytest-xdist python3-scapy python3-venv python3-yaml shellcheck
        softflowd systemd curl dropbear-bin jq lz4 ngtcp2-client ngtcp2-server openssh-client openssl
        logrotate tcpdump tmux tshark zstd)
    bench_packages=(curl dpdk-dev dpdk-doc ngtcp2-client ngtcp2-server openssl openvswitch-switch-dpdk tcpdump)
    python_linters=(mypy==2.5.0 ruff==0.17.8)
}

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# missing PACKAGE...: prints those that are not installed.
missing() {
    local package
    for package; do
        dpkg-query -Wf '${db:Status-Status}\n' "$package" 2> /dev/null | grep -qx installed || echo "$package"
    done
}

# The init scripts, and the records of the units that packages have enabled.
services() {
    compgen -G '/etc/init.d/*' || true
    compgen -G '/var/lib/systemd/deb-systemd-helper-enabled/*.dsh-also' || true
}

# apt_install APT_ARGUMENT...: starts no service, and leaves no new one enabled.
apt_install() {
    local before log service status=0
    before=$(services)
    log=$(DEBIAN_FRONTEND=noninteractive SYSTEMD_OFFLINE=1 RUNLEVEL=1 NEEDRESTART_SUSPEND=1 \
        apt-get install -qq -y --no-install-recommends -o Dpkg::Use-Pty=0 "$@" 2>&1) || status=$?
    for service in $(services | grep -vxF "$before"); do
        case $service in
        /etc/init.d/*) SYSTEMD_OFFLINE=1 update-rc.d "${service##*/}" disable &> /dev/null || true ;;
        *) DPKG_MAINTSCRIPT_PACKAGE=headgate deb-systemd-helper disable "$(basename "$service" .dsh-also)" ;;
        esac
    done
    [ "$status" = 0 ] || die "apt could not install what is needed:"$'\n'"$(tail -n 20 <<< "$log")"
}

# An unrelated apt source may be unreachable, which must not stop the script.
apt_update() {
    apt-get update -qq "$@" || true
}

install_packages() {
    local wanted
    mapfile -t wanted < <(missing "$@")
    [ "${#wanted[@]}" != 0 ] || return 0
    [ "$EUID" = 0 ] || die "these packages are missing: ${wanted[*]}; run this once with sudo"
    echo "Installing ${wanted[*]}"
    apt_update
    apt_install "${wanted[@]}"
}

# install_recent PACKAGE: on Debian 12 from its backports, whose source is added for this one call of apt.
install_recent() {
    local mirror sources
    if ! grep -qx VERSION_CODENAME=bookworm /etc/os-release; then
        install_packages "$1"
        return
    fi
    echo "Installing $1 from bookworm-backports"
    apt_update
    sources=$(mktemp -d)
    cp -r /etc/apt/sources.list.d/. "$sources"
    if [ -z "$(apt-get indextargets 'Codename: bookworm-backports')" ]; then
        # shellcheck disable=SC2016 # apt expands it
        mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Codename: bookworm' | sed -n 1p)
        [ -n "$mirror" ] || die "apt knows no Debian mirror; add one to /etc/apt/sources.list"
        echo "deb $mirror bookworm-backports main" > "$sources/backports-for-headgate.list"
        apt_update -o "Dir::Etc::SourceParts=$sources"
    fi
    apt_install -o "Dir::Etc::SourceParts=$sources" -t bookworm-backports "$1"
    rm -r "$sources"
}

# Debian 12's own Suricata has no DPDK.
install_suricata() {
    suricata --build-info 2> /dev/null | grep 'DPDK support: *yes' > /dev/null || install_recent suricata
}

# configure FOLDER MESON_OPTION...: afterwards ninja can run there.
configure() {
    if [ -e "$1/build.ninja" ]; then
        [ $# = 1 ] || meson configure "$@"
    else
        meson setup "$1" "$top" "${@:2}" > /dev/null || { tail -n 20 "$1/meson-logs/meson-log.txt" && false; }
    fi
}

# Shows warnings and errors, but no progress.
without_progress() {
    sed '/^\[[0-9/]*\] /d; /^ninja: \(Entering\|no work\)/d'
}

hugepages=/sys/kernel/mm/hugepages/hugepages-2048kB
hugepages_added=0
hugepages_mount=

return_hugepages() {
    [ -z "$hugepages_mount" ] || { umount --lazy "$hugepages_mount" && rmdir "$hugepages_mount"; }
    [ "$hugepages_added" = 0 ] || echo $(($(< $hugepages/nr_hugepages) - hugepages_added)) > $hugepages/nr_hugepages
}

# borrow_hugepages MEGABYTES: until the script exits. Reserves only what is not free already.
borrow_hugepages() {
    local before lacking=$(($1 / 2 - $(< $hugepages/free_hugepages)))
    trap return_hugepages EXIT
    trap 'exit 130' HUP INT TERM
    if [ "$lacking" -gt 0 ]; then
        before=$(< $hugepages/nr_hugepages)
        echo $((before + lacking)) > $hugepages/nr_hugepages
        hugepages_added=$(($(< $hugepages/nr_hugepages) - before))
        [ "$hugepages_added" = "$lacking" ] || die "the kernel cannot spare $1 MB of hugepages; free some memory"
    fi
    if ! grep -q ' hugetlbfs .*pagesize=2M' /proc/mounts; then
        hugepages_mount=$(mktemp -d)
        mount -t hugetlbfs -o pagesize=2M nodev "$hugepages_mount"
    fi
}
