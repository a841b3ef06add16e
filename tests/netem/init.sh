#!/bin/busybox sh
# shellcheck shell=dash
# The virtual machine's first process: mount the host's files, run /job in them, power off.
/bin/busybox --install -s /bin
for module in /modules/*; do insmod "$module"; done
options=trans=virtio,version=9p2000.L,msize=524288
mount -t 9p -o "$options,ro,cache=loose" host /host
mount -t proc proc /host/proc
mount -t devtmpfs dev /host/dev
mount -t tmpfs run /host/run
mkdir /host/run/out /host/run/tmp
mount -t 9p -o "$options" out /host/run/out
chroot /host /bin/sh /run/out/job
poweroff -f
