# shellcheck shell=bash
# The guest's disk, and QEMU with no network but its own hubs.

# shellcheck source=tests/vm/roots.sh
. "$(dirname "${BASH_SOURCE[0]}")/roots.sh"
guest=$work/guest
disk=$work/disk
launcher=() # a command that QEMU is run through
kernel_parameters="console=ttyS0 quiet panic=-1 systemd.default_timeout_start_sec=600 systemd.mask=getty.target"

# Prints the path of the package for the guest, which is built unless $HEADGATE_PACKAGE names one.
guest_package() {
    [ -v HEADGATE_PACKAGE ] || build_package bookworm "$work/bookworm" >&2
    realpath -e "${HEADGATE_PACKAGE:-$(echo "$work"/bookworm/package/headgate_*.deb)}"
}

# prepare_guest DEPENDENCIES: everything that the guest will need, since it cannot download.
prepare_guest() {
    install_packages e2fsprogs fdisk
    # Debian 12's own QEMU has no igb.
    qemu-system-x86_64 -device help 2> /dev/null | grep '"igb"' > /dev/null || install_recent qemu-system-x86
    bootstrap bookworm "$guest"
    install_in "$guest" linux-image-amd64 grub-pc-bin grub2-common systemd-sysv udev dbus sudo procps jq \
        apparmor iputils-ping tcpdump dpdk dpdk-dev suricata/bookworm-backports libhtp2/bookworm-backports
    enter "$guest" apt-get -qq satisfy -y --no-install-recommends "$1" > /dev/null
}

# One partition, with room before it for GRUB.
make_disk() {
    rm -f "$disk"
    truncate -s 4G "$disk"
    echo 'start=2048, bootable' | sfdisk --quiet "$disk"
    nice mke2fs -q -t ext4 -E offset=1048576 -d "$guest" "$disk" 4095M
}

# card MODEL HUB NUMBER [OPTIONS]: adds a NIC to machine. Its MAC ends in NUMBER.
card() {
    machine+=(-netdev "hubport,id=net$3,hubid=$2" -device "$1,netdev=net$3,mac=02:00:00:00:00:0$3,romfile=${4:+,$4}")
}

# slot NODE BUS: adds a PCI Express slot on that node, called slotBUS. Its card is at BUS + 1.
slot() {
    machine+=(-device "pxb-pcie,id=host$2,bus_nr=$2,numa_node=$1,bus=pcie.0"
        -device "pcie-root-port,id=slot$2,bus=host$2,chassis=$2")
}

# new_machine SOCKETS CORES THREADS MEGABYTES: each socket is a node with that much memory.
new_machine() {
    machine=(-machine "q35,kernel-irqchip=split" -accel "tcg,thread=multi" -cpu "max,vendor=GenuineIntel"
        -smp "sockets=$1,cores=$2,threads=$3" -m "$(($1 * $4))" -device "intel-iommu,intremap=on")
    local node
    for ((node = 0; node < $1; node++)); do
        machine+=(-object "memory-backend-ram,id=ram$node,size=$4M,reserve=off"
            -numa "node,nodeid=$node,memdev=ram$node" -numa "cpu,node-id=$node,socket-id=$node")
    done
}

# boot LOG [KERNEL_PARAMETERS]: runs machine until it reboots or stops. Without parameters, GRUB boots it.
boot() {
    # GRUB hangs without a screen.
    local start=(-device "VGA,bus=pcie.0,addr=10")
    [ $# = 1 ] || start=(-kernel "$guest/vmlinuz" -initrd "$guest/initrd.img"
        -append "root=/dev/vda1 rw $kernel_parameters $2")
    timeout --foreground 3600 nice "${launcher[@]}" qemu-system-x86_64 -nodefaults -display none -no-reboot \
        "${machine[@]}" "${start[@]}" \
        -drive "file=$disk,format=raw,if=none,id=disk,cache=unsafe" -device virtio-blk-pci,drive=disk,bus=pcie.0,bootindex=1 \
        -serial "file:$work/console.log" -serial "file:$1" || die "QEMU did not finish; see $work/console.log"
}
