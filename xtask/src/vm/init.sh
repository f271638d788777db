#!/bin/busybox sh
# shellcheck shell=dash
# Process 1 of the VM: runs each suite's command, says whether all passed, and powers off.
/bin/busybox --install -s /bin
export PATH=/usr/bin:/bin
mkdir -p /proc /sys /dev /tmp
chmod 1777 /tmp
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
ip link set lo up

echo "memleak-vm: Linux $(uname -r)"
for command in /suites/*.command; do
    { xargs -0 env <"$command" || touch /tmp/failed; } 2>&1 | tee -a /tmp/log
done
if [ -e "/cores/$(uname -m)" ] && [ "$(uname -m)" != x86_64 ]; then
    tar -cz -C /cores "$(uname -m)" | base64 | sed 's/^/memleak-core: /'
fi
if [ ! -e /tmp/failed ] && grep -q '^test result: ok\. [1-9]' /tmp/log; then
    echo "memleak-vm: success"
fi
poweroff -f
