#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
#
# Unpacks Debian packages of any suite and architecture into a folder, from the mirror that apt
# is configured with. Nothing is installed, and the machine's own package lists are not touched.
#
#   unpack.sh FOLDER SUITE ARCH kernel VERSION   the newest cloud kernel of that series, and overlay.ko
#   unpack.sh FOLDER SUITE ARCH tree PACKAGE...  with what they depend on, unless NAME is +NAME
set -eu

folder=$(realpath -m "$1") suite=$2 arch=$3 what=$4
shift 4
state=$folder.apt
trap 'rm -rf "$state"' EXIT
rm -rf "$state" "$folder"
mkdir -p "$state/lists/partial" "$state/archives/partial" "$state/root/usr/lib" "$state/root/usr/bin"

# add_source CONFIGURED_SUITE WANTED_SUITE
add_source() {
	# shellcheck disable=SC2016 # apt expands it
	apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $1" | sed -n \
		"1s|.*|deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] & $2 main|p"
}

add_source bookworm "$suite" >"$state/sources.list"
if [ ! -s "$state/sources.list" ]; then
	echo "cannot download packages: apt has no source for Debian 12 (bookworm)" >&2
	exit 1
fi
[ "$suite" != bookworm ] || add_source bookworm-security bookworm-security >>"$state/sources.list"
# Experimental is not whole by itself.
[ "$suite" != experimental ] || add_source bookworm sid >>"$state/sources.list"

: >"$state/status"
cat >"$state/apt.conf" <<END
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear APT::Architectures;
APT { Architecture "$arch"; Architectures { "$arch"; }; Install-Recommends false; };
APT::Sandbox::User "$(id -un)";
APT::Default-Release "$([ "$suite" != experimental ] || echo experimental)";
Acquire::Languages none;
Dir::Etc { SourceList "$state/sources.list"; SourceParts "/dev/null"; };
Dir::State "$state";
Dir::State::status "$state/status";
Dir::Cache "$state";
Debug::NoLocking true;
END

private() {
	program=$1
	shift
	"$program" -c "$state/apt.conf" -qq "$@"
}

cd "$state/archives"
private apt-get update
if [ "$what" = kernel ]; then
	package=$(private apt-cache pkgnames "linux-image-$1." | grep -e "-cloud-$arch\$" |
		sort -V | tail -n 1)
	image=${package:?$suite has no Linux $1 for $arch} modules=$package path='./boot/vmlinuz-*'
	# From Debian 14, that package only depends on the two that have the files.
	if [ "$suite" = sid ]; then
		image=linux-binary-${package#linux-image-} modules=linux-modules-${package#linux-image-}
		path='./usr/lib/modules/*/vmlinuz'
	fi
	private apt-get download "$image" "$modules"
	dpkg-deb --fsys-tarfile ./"$image"_*.deb | tar -xO --wildcards "$path" >../root/vmlinuz
	dpkg-deb --fsys-tarfile ./"$modules"_*.deb | tar -xO --wildcards '*/overlay.ko*' |
		xz -dcf >../root/overlay.ko
	rm -r ../root/usr
else
	printf '%s\n' "$@" | grep -v '^+' | xargs apt-get -c ../apt.conf -qq install --download-only
	printf '%s\n' "$@" | sed -n 's/^+//p' | xargs -r apt-get -c ../apt.conf -qq download
	ln -s usr/lib usr/bin ../root
	for package in ./*.deb; do
		dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C ../root
	done
	# An absolute link would lead out of the tree.
	find "$state/root" -type l -lname '/*' -exec sh -c \
		'for link; do ln -sfnr "$0$(readlink "$link")" "$link"; done' "$state/root" {} +
fi
mv "$state/root" "$folder"
