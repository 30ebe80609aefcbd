// SPDX-License-Identifier: BSD-2-Clause
/* The HSA section of the text report. */
#include "output/report/page.h"

#define OBJECTS 3
#define FUNCTIONS 8
#define ROWS 3

/* A line that ends in a name, which is shortened unless all is asked for. */
static void put_named(struct page *page, const char *start, const struct value *object,
		      const char *key, const char *end)
{
	struct phrase shortened = name_of(object, key);
	const char *whole = page->all ? value_string(object, key) : NULL;

	page_line(page, "    %s%s%s", start, whole ?: shortened.text, end);
}

static void put_library(struct page *page, const struct value *library)
{
	__auto_free char *start = xformat("%9s %10s  ", duration_of(library, "total_ns").text,
					  size_of(library, "bytes").text);
	__auto_free char *end = xformat(" (%s, %s)", count_of(library, "loads", "load").text,
					count_of(library, "kernels", "kernel").text);

	put_named(page, start, library, "library", end);
}

static void put_object(struct page *page, const struct value *object)
{
	__auto_free char *start = xformat("%9s %10s  ", duration_of(object, "total_ns").text,
					  size_of(object, "size").text);

	put_named(page, start, object, "uri", optional(" (", object, "target", ")").text);
}

static void put_repeated(struct page *page, const struct value *object)
{
	__auto_free char *start = xformat("%s in %s: ", count_of(object, "loads", "load").text,
					  count_of(object, "processes", "process").text);

	put_named(page, start, object, "uri", "");
}

static void put_failure(struct page *page, const struct value *failure)
{
	page_line(page, "    %llu x %s%s%s%s", number_of(failure, "count"),
		  name_of(failure, "status").text, optional(" at ", failure, "caller", "").text,
		  ranks_of(", ", failure, "ranks").text, optional(": ", failure, "uri", "").text);
	if (value_string(failure, "reason"))
		page_line(page, "      %s", value_string(failure, "reason"));
}

static void put_spill(struct page *page, const struct value *kernel)
{
	__auto_free char *start = xformat(
		"%s and %s spilled, %s of scratch: ", count_of(kernel, "vgpr_spills", "VGPR").text,
		count_of(kernel, "sgpr_spills", "SGPR").text,
		size_of(kernel, "scratch_bytes").text);

	put_named(page, start, kernel, "name", "");
}

static void put_function(struct page *page, const struct value *function)
{
	page_line(page, "    %9llu %6llu %9s %9s  %s", number_of(function, "calls"),
		  number_of(function, "failed"), duration_of(function, "mean_ns").text,
		  duration_of(function, "max_ns").text, name_of(function, "function").text);
}

void page_put_hsa(struct page *page, const struct value *hsa)
{
	if (!number_of(hsa, "calls") && !number_of(hsa, "loads") && !number_of(hsa, "kernels"))
		return;
	buf_putc(page->out, '\n');
	page_line(page, "HSA: %s of %s (%s, %s, %s), %s, %s.", count_of(hsa, "loads", "load").text,
		  count_of(hsa, "distinct_objects", "code object").text, size_of(hsa, "bytes").text,
		  duration_of(hsa, "load_ns").text, count_of(hsa, "kernels", "kernel").text,
		  count_of(hsa, "failed_loads", "failed load").text,
		  count_of(hsa, "calls", "call").text);
	page_list(page, "Failed loads", value_get(hsa, "load_failures"), ROWS, put_failure);
	if (number_of(hsa, "distinct_objects") > OBJECTS)
		page_list(page, "Libraries by total load time", value_get(hsa, "libraries"), ROWS,
			  put_library);
	page_list(page, "Objects by total load time", value_get(hsa, "slowest_objects"), OBJECTS,
		  put_object);
	/* A short list is already there in full. */
	if (number_of(hsa, "distinct_objects") > OBJECTS)
		page_list(page, "Objects by size", value_get(hsa, "largest_objects"), OBJECTS,
			  put_object);
	page_list(page, "Loaded more than once", value_get(hsa, "repeated_objects"), OBJECTS,
		  put_repeated);
	page_list(page, "Kernels that spill registers or use scratch",
		  value_get(hsa, "spilling_kernels"), ROWS, put_spill);
	if (number_of(hsa, "calls"))
		page_line(page, "    %9s %6s %9s %9s  %s", "calls", "failed", "mean", "max",
			  "function");
	page_list(page, NULL, value_get(hsa, "functions"), FUNCTIONS, put_function);
}
