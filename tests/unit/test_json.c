// SPDX-License-Identifier: BSD-2-Clause
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "event/json.h"
#include "event/parse.h"

static const char line[] =
	"{\"type\":\"hsa.call\",\"time\":\"2001-09-09T01:46:40.000000007Z\",\"mono_ns\":5,"
	"\"host\":\"n\",\"pid\":1,\"tid\":2,\"comm\":\"a\\n\",\"rank\":0,\"job\":\"7.0\","
	"\"min\":-9223372036854775808,\"max\":18446744073709551615,"
	"\"out\":{\"at\":\"0xffffffffffffffff\",\"list\":[true,{}]}}\n";

static struct event *parse(const char *text)
{
	const char *problem;

	return event_parse(text, strlen(text), &problem);
}

static void expect_line(struct event *event)
{
	struct buf out = {};

	json_put_event(&out, event);
	assert_string_equal(buf_string(&out), line);
	buf_free(&out);
	event_free(event);
}

static void writes_every_kind_of_value(void **state __maybe_unused)
{
	struct event *event = event_new("hsa.call");
	struct value *out, *list;

	event->real_ns = 1000000000 * NS_PER_S + 7;
	event->mono_ns = 5;
	event->host = "n";
	event->pid = 1;
	event->tid = 2;
	event->comm = "a\n";
	event->rank = 0;
	event->job = "7.0";
	value_add_int(&event->fields, "min", INT64_MIN);
	value_add_uint(&event->fields, "max", UINT64_MAX);
	value_add_string(&event->fields, "unknown", NULL);
	out = value_add_object(&event->fields, "out");
	value_add_address(out, "at", UINT64_MAX);
	list = value_add_array(out, "list");
	value_add_bool(list, NULL, true);
	value_add_object(list, NULL);
	expect_line(event);
}

static void reads_what_it_writes(void **state __maybe_unused)
{
	struct event *event = parse(line);

	assert_true(value_address(value_get(&event->fields, "out"), "at") == UINT64_MAX);
	expect_line(event);
}

static void keeps_an_odd_key_as_text(void **state __maybe_unused)
{
	struct event *event = parse("{\"type\":\"x\",\"a\\\"\\u001b\":{\"\":1}}");
	struct buf out = {};

	json_put_value(&out, &event->fields);
	assert_string_equal(buf_string(&out), "{\"a\\\"\\u001b\":{\"\":1}}");
	buf_free(&out);
	event_free(event);
}

static void reads_times(void **state __maybe_unused)
{
	static const struct {
		const char *time;
		int64_t ns; /* after the billionth second; -1 if refused */
	} cases[] = {
		{ "2001-09-09T01:46:40Z", 0 },
		{ "2001-09-09 01:46:40Z", 0 },
		{ "2001-09-09T01:46:40.25Z", 250000000 },
		{ "2001-09-09T01:46:40.1234567899Z", 123456789 },
		{ "2001-09-09T07:16:41+05:30", NS_PER_S },
		{ "2001-09-09T01:46:40", -1 },
		{ "2001-09-09T01:46:40Zulu", -1 },
		{ "1969-01-01T00:00:00Z", -1 },
		{ "9999-01-01T00:00:00Z", -1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__auto_free char *text = xformat("{\"type\":\"x\",\"time\":\"%s\"}", cases[i].time);
		struct event *event = parse(text);

		assert_int_equal(event ? (int64_t)(event->real_ns - 1000000000 * NS_PER_S) : -1,
				 cases[i].ns);
		event_free(event);
	}
}

static void reads_every_form_of_value(void **state __maybe_unused)
{
	static const char *const cases[][2] = {
		{ " [ 1 ,\t-0 , null , false, ] ", "[1,0,false]" },
		{ "[3.0,1e3,1.5,1.8446744073709551615e19]",
		  "[3,1000,\"1.5\",18446744073709551615]" },
		{ "[999999999999999999,9223372036854775808,1e30]",
		  "[999999999999999999,9223372036854775808,\"1e30\"]" },
		{ "\"\\\"\\\\\\/\\n\\u00e9\\u6607\\ud83d\\ude00\"", "\"\\\"\\\\/\\né昇😀\"" },
		{ "\"\\ud83d.\\ude00\\u0000\xff\"", "\"\ufffd.\ufffd\ufffd\\ufffd\"" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct event *holder = event_new("x");
		struct buf out = {};

		value_add_json(&holder->fields, "v", cases[i][0]);
		json_put_value(&out, holder->fields.first);
		assert_string_equal(buf_string(&out), cases[i][1]);
		buf_free(&out);
		event_free(holder);
	}
}

static void refuses_what_is_not_json(void **state __maybe_unused)
{
	static const char *const values[] = { "[1,,]", "{,}", "{\"a\"1}", "{a:1}",   "[1 2]",
					      "[1}",   "tru", "nullx",	  "-",	     "1e",
					      "0x10",  "NaN", "-inf",	  "\"\\x\"", "\"\\u12\"",
					      "'a'",   "" };
	const char *problem;

	for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
		__auto_free char *text = xformat("{\"type\":\"x\",\"v\":%s}", values[i]);

		assert_null(parse(text));
	}
	for (size_t size = 0; size < strlen(line) - 1; size++)
		assert_null(event_parse(line, size, &problem));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(writes_every_kind_of_value),
		cmocka_unit_test(reads_what_it_writes),
		cmocka_unit_test(keeps_an_odd_key_as_text),
		cmocka_unit_test(reads_times),
		cmocka_unit_test(reads_every_form_of_value),
		cmocka_unit_test(refuses_what_is_not_json),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
