// SPDX-License-Identifier: BSD-2-Clause
#include "input/names.h"

#include <fnmatch.h>

#define COMPRESSED "?(.gz|.zst|.xz|.bz2)"

enum name_kind name_kind(const char *name)
{
	const int flags = FNM_EXTMATCH | FNM_PERIOD;

	if (!fnmatch("events?(.+([0-9])).jsonl" COMPRESSED, name, flags))
		return NAME_PART;
	if (!fnmatch("*.jsonl" COMPRESSED, name, flags | FNM_CASEFOLD))
		return NAME_LINES;
	if (!fnmatch("*.@(tar|tgz|tzst|txz|zip)" COMPRESSED, name, flags | FNM_CASEFOLD))
		return NAME_ARCHIVE;
	return NAME_OTHER;
}
