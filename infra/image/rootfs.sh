#!/bin/sh
# rootfs.sh BINARY FOLDER: puts every file of the image in FOLDER. It needs Debian's package lists, and no root.
set -eu
umask 022
binary=$1 root=$2
packages=$(mktemp -d)
trap 'rm -rf "$packages"' EXIT
(cd "$packages" && apt-get download -qq busybox-static ca-certificates tini && for deb in *.deb; do dpkg -x "$deb" .; done)

install -D "$binary" "$root/usr/local/bin/caravan"
# A static binary has none.
for library in $(ldd "$binary" 2>/dev/null | grep -o '/[^ ]*'); do install -D "$library" "$root$library"; done

# Hooks are shell commands, and what they leave behind needs an init to reap it.
install -D "$(find "$packages" -type f -path '*/bin/busybox')" "$root/bin/busybox"
for program in $("$root/bin/busybox" --list | grep -vx busybox); do ln -s busybox "$root/bin/$program"; done
install -D "$packages/usr/bin/tini-static" "$root/sbin/tini"
mkdir -p "$root/usr/bin" "$root/etc/ssl/certs" "$root/tmp" "$root/var/empty"
ln -s /bin/busybox "$root/usr/bin/env"
for package in busybox-static ca-certificates tini; do
  install -D -m 644 "$packages/usr/share/doc/$package/copyright" "$root/usr/share/doc/$package/copyright"
done

awk 1 "$packages"/usr/share/ca-certificates/mozilla/*.crt >"$root/etc/ssl/certs/ca-certificates.crt"
# These two sources are built into glibc. For any other, a static binary would load a shared library.
echo 'hosts: files dns' >"$root/etc/nsswitch.conf"
echo 'caravan:x:65532:65532::/tmp:/bin/sh' >"$root/etc/passwd"
echo 'caravan:x:65532:' >"$root/etc/group"
chmod 1777 "$root/tmp"
