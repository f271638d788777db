#!/bin/busybox sh
# shellcheck shell=dash
# Process 1 of the VM: runs the words in /command, says whether tests passed, and powers off.
/bin/busybox --install -s /bin
export PATH=/bin
mkdir -p /proc /sys /dev /tmp
chmod 1777 /tmp
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
ip link set lo up

echo "memleak-vm: Linux $(uname -r)"
{ xargs -0 env </command && touch /tmp/exited-well; } 2>&1 | tee /tmp/log
if [ -e /tmp/exited-well ] && grep -q '^test result: ok\. [1-9]' /tmp/log; then
    echo "memleak-vm: success"
fi
poweroff -f
