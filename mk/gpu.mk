# SPDX-License-Identifier: BSD-2-Clause
#
# The GPU libraries of the matrix that are not plain conda-forge packages.

# PREFIXES is set by a later file, hence the patterns.
%/debian-hip-7.2:
	$(call say,APT)
	$(Q)tests/vm/unpack.sh $@ experimental amd64 tree libamdhip64-7 +libamdhip64-dev

%/debian-rccl-5.4:
	$(call say,APT)
	$(Q)tests/vm/unpack.sh $@ trixie amd64 tree librccl1
