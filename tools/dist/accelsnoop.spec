# SPDX-License-Identifier: BSD-2-Clause
# Packs the tree that `make dist` has put together, and passes as %%{tree}.
Name: accelsnoop
Version: %{accelsnoop_version}
Release: 1
Summary: eBPF tracer for MPI and accelerator jobs
License: BSD-2-Clause, and those in /usr/share/doc/accelsnoop/licences
# The bundled libraries need nothing of the node, and are not for its other programs.
AutoReqProv: no

%global __os_install_post %{nil}
%global _build_id_links none
# Every rpm can read this.
%global _binary_payload w6.gzdio

%description
accelsnoop shows which rank of a job failed first, in which call and on which
source line. It attaches to unmodified programs, also running ones.

%install
mkdir -p %{buildroot}/var/lib/accelsnoop
cp -a "%{tree}" %{buildroot}/usr
sed -i 's|/usr/local/|/usr/|' %{buildroot}/usr/lib/systemd/system/accelsnoop.service

%files
/usr/bin/*
/usr/lib/accelsnoop
/usr/lib/systemd/system/accelsnoop.service
/usr/share/accelsnoop
/usr/share/bash-completion/completions/accelsnoop
/usr/share/doc/accelsnoop
/usr/share/man/man1/accelsnoop.1
%ghost %dir %attr(755, root, root) /var/lib/accelsnoop
%ghost %attr(600, root, root) /var/lib/accelsnoop/libraries
