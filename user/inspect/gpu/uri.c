// SPDX-License-Identifier: BSD-2-Clause
#include "inspect/gpu/uri.h"

#include <ctype.h>

static bool decode_path(const char *text, const char *end, struct code_uri *uri)
{
	size_t size = 0;

	for (; text < end; text++) {
		char c = *text;

		if (c == '%') {
			if (!isxdigit((unsigned char)text[1]) || !isxdigit((unsigned char)text[2]))
				return false;
			c = (char)strtoul((char[]){ text[1], text[2], '\0' }, NULL, 16);
			text += 2;
		}
		if (!c || size == sizeof(uri->path) - 1)
			return false;
		uri->path[size++] = c;
	}
	return size > 0;
}

static bool read_number(const char **text, const char *label, uint64_t *number)
{
	char *end;

	if (!starts_with(*text, label) || !isdigit((unsigned char)(*text)[strlen(label)]))
		return false;
	errno = 0;
	*number = strtoull(*text + strlen(label), &end, 0);
	*text = end;
	return !errno;
}

bool code_uri_parse(const char *text, struct code_uri *uri)
{
	const char *range = strchrnul(text, '#');

	*uri = (struct code_uri){};
	if (starts_with(text, "file://")) {
		if (!decode_path(text + strlen("file://"), range, uri))
			return false;
		if (!*range)
			return true;
	} else if (!starts_with(text, "memory://")) {
		return false;
	}
	return read_number(&range, "#offset=", &uri->offset) &&
	       read_number(&range, "&size=", &uri->size) && !*range;
}

int inspect_code_uri(const struct inspect_input *input)
{
	struct code_uri uri;

	if (!code_uri_parse(input->data, &uri))
		return -EINVAL;
	buf_put(input->answer, &uri, sizeof(uri));
	return 0;
}
