// SPDX-License-Identifier: BSD-2-Clause
/* The HSA section of the text report. */
#include "output/report/page.h"

#define OBJECTS 3
#define FUNCTIONS 8
#define ROWS 3

static void put_object(struct page *page, const struct value *object)
{
	page_line(page, "    %9s %10s  %s%s", duration_of(object, "total_ns").text,
		  size_of(object, "size").text, name_of(object, "uri").text,
		  optional(" (", object, "target", ")").text);
}

static void put_repeated(struct page *page, const struct value *object)
{
	page_line(page, "    %s in %s: %s", count_of(object, "loads", "load").text,
		  count_of(object, "processes", "process").text, name_of(object, "uri").text);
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
	page_line(page, "    %s and %s spilled, %s of scratch: %s",
		  count_of(kernel, "vgpr_spills", "VGPR").text,
		  count_of(kernel, "sgpr_spills", "SGPR").text,
		  size_of(kernel, "scratch_bytes").text, name_of(kernel, "name").text);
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
	page_list(page, "Objects by total load time", value_get(hsa, "slowest_objects"), OBJECTS,
		  put_object);
	/* A short list is already there in full. */
	if (number_of(hsa, "distinct_objects") > OBJECTS)
		page_list(page, "Objects by size", value_get(hsa, "largest_objects"), OBJECTS,
			  put_object);
	page_list(page, "Loaded more than once", value_get(hsa, "repeated_objects"), OBJECTS,
		  put_repeated);
	page_list(page, "Kernels that spill registers", value_get(hsa, "spilling_kernels"), ROWS,
		  put_spill);
	if (number_of(hsa, "calls"))
		page_line(page, "    %9s %6s %9s %9s  %s", "calls", "failed", "mean", "max",
			  "function");
	page_list(page, NULL, value_get(hsa, "functions"), FUNCTIONS, put_function);
}
