// SPDX-License-Identifier: BSD-2-Clause
/* The adump section of the text report. */
#include "output/report/page.h"

#define TENSOR_TYPES 6
#define ROWS 3

static void put_tensor_type(struct page *page, const struct value *type)
{
	static const char *const halves[] = { "head", "tensor" };

	page_line(page, "    %s, in %s%s", name_of(type, "tensor_type").text,
		  count_of(type, "processes", "process").text,
		  value_bool(type, "complete") ?
			  "" :
			  ": INCOMPLETE, it has only one of its two callbacks");
	for (size_t i = 0; i < ARRAY_SIZE(halves); i++)
		page_line(page, "      %-6s  %s", halves[i],
			  value_get(type, halves[i]) ? name_of(type, halves[i]).text : "missing");
}

static void put_exception(struct page *page, const struct value *group)
{
	page_line(page, "    %llu x code %llu on device %llu of %s%s", number_of(group, "count"),
		  number_of(group, "code"), number_of(group, "device"), name_of(group, "host").text,
		  optional(" at ", group, "caller", "").text);
}

void page_put_adump(struct page *page, const struct value *adump)
{
	if (!number_of(adump, "registrations") && !number_of(adump, "callbacks") &&
	    !number_of(adump, "exceptions"))
		return;
	buf_putc(page->out, '\n');
	page_line(page, "adump: %s (%llu refused, %llu replaced a callback), %s, %s.",
		  count_of(adump, "registrations", "registration").text,
		  number_of(adump, "refused"), number_of(adump, "replaced"),
		  count_of(adump, "callbacks", "callback call").text,
		  count_of(adump, "exceptions", "device exception").text);
	if (number_of(adump, "registrations") > number_of(adump, "refused"))
		page_line(page, "  A callback's calls in its first second may not be counted.");
	page_list(page, "Final callbacks by tensor type", value_get(adump, "tensor_types"),
		  TENSOR_TYPES, put_tensor_type);
	page_list(page, "Device exceptions", value_get(adump, "exception_groups"), ROWS,
		  put_exception);
}
