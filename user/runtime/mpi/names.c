// SPDX-License-Identifier: BSD-2-Clause
#include "runtime/mpi/names.h"

#include <ctype.h>

/* The handles of the predefined communicators, which are part of each ABI. */
static const struct {
	uint32_t handle;
	const char *name;
} predefined[] = {
	{ 0x44000000, "MPI_COMM_WORLD" },
	{ 0x44000001, "MPI_COMM_SELF" },
	{ 0x101, "MPI_COMM_WORLD" },
	{ 0x102, "MPI_COMM_SELF" },
};

const char *mpi_predefined_communicator(uint32_t handle)
{
	for (size_t i = 0; i < ARRAY_SIZE(predefined); i++)
		if (handle == predefined[i].handle)
			return predefined[i].name;
	return NULL;
}

char *mpi_standard_name(const char *name)
{
	static const char *const prefixes[] = { "MPI", "PMPI", "internal" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes) && name; i++) {
		size_t length = strlen(prefixes[i]);
		bool is_extension;
		char *result, *at;

		if (strncasecmp(name, prefixes[i], length) != 0)
			continue;
		is_extension = toupper((unsigned char)name[length]) == 'X';
		length += is_extension;
		if (name[length] != '_' || !name[length + 1])
			continue;
		name += length + 1;
		/* Compilers add ".part.0" and the like. */
		result = xformat("MPI%s_%.*s", is_extension ? "X" : "", (int)strcspn(name, ".: ("),
				 name);
		at = strchr(result, '_') + 1;
		for (*at = (char)toupper((unsigned char)*at); *at && *++at;)
			*at = (char)(at[strspn(at, "_")] ? tolower((unsigned char)*at) : '\0');
		return result;
	}
	return NULL;
}
