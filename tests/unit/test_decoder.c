// SPDX-License-Identifier: BSD-2-Clause
/* Records in, events out, with a runtime of the test's own and no kernel. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <signal.h>

#include "event/json.h"
#include "runtime/runtime.h"

#define PID 4000000
#define LIBRARY 7

static struct decoder *decoder;
static struct buf written;
static uint64_t clock_now;

static void write_event(struct output *output __maybe_unused, const struct event *event)
{
	buf_printf(&written, "%s ", event->type);
	json_put_value(&written, &event->fields);
	buf_putc(&written, '\n');
}

static int close_output(struct output *output __maybe_unused)
{
	return 0;
}

static void decode_fake(const struct hit *hit)
{
	struct event *event = hit_event(hit, "fake.call");

	value_add_string(&event->fields, "product", hit->plan ? hit->plan->product : NULL);
	value_add_string(&event->fields, "text", hit_text(hit));
	value_add_int(&event->fields, "calls", ++*(int *)hit->state);
	emit(event);
}

static const struct runtime fake = { .name = "fake",
				     .state_size = sizeof(int),
				     .decode = decode_fake };

static void feed(const void *record, size_t size)
{
	struct parcel *parcel = parcel_new(decoder_handle_records,
					   sizeof(uint64_t) + roundup(size, sizeof(uint64_t)));

	parcel->data[0] = size;
	memcpy(parcel->data + 1, record, size);
	decoder_put(decoder, parcel);
	decoder_catch_up(decoder);
}

#define FEED(type, ...) feed(&(type){ __VA_ARGS__ }, sizeof(type))

static struct record head(uint8_t kind, uint32_t library)
{
	return (struct record){ clock_now += NS_PER_MS, PID, PID, library, .kind = kind };
}

static void call(uint32_t library)
{
	struct record record = head(RECORD_RUNTIME, library);

	feed(&record, sizeof(record));
}

static int set_up(void **state __maybe_unused)
{
	static const struct runtime *const list[] = { &fake, NULL };
	static struct output output = { .write = write_event, .close = close_output };
	static const struct plan plan = { .product = "Fake 1" };

	runtimes = list;
	written.size = 0;
	emit_to(&output);
	decoder = decoder_new();
	decoder_learn_plan(decoder, LIBRARY, &plan);
	process_add(PID, ++clock_now, NULL);
	return 0;
}

static int tear_down(void **state __maybe_unused)
{
	decoder_processes_end(decoder);
	decoder_free(decoder);
	buf_free(&written);
	return emit_close();
}

static void expect(const char *lines)
{
	assert_string_equal(buf_string(&written), lines);
	written.size = 0;
}

static void begin(void)
{
	call(LIBRARY);
	expect("process.start {\"existing\":false}\n"
	       "fake.call {\"product\":\"Fake 1\",\"calls\":1}\n");
}

static void a_record_needs_a_plan_only_if_a_probe_made_it(void **state __maybe_unused)
{
	begin();
	call(0);
	expect("fake.call {\"calls\":2}\n");
	call(LIBRARY + 1);
	expect("lost {\"count\":1,\"where\":\"state\"}\n");
}

static void feed_text(struct record of, uint64_t offset, const char *text)
{
	size_t size = sizeof(struct blob_record) + strlen(text);
	__auto_free struct blob_record *blob = xzalloc(size);

	of.kind = RECORD_BLOB;
	*blob = (struct blob_record){ of, BLOB_TEXT, strlen(text), offset };
	memcpy(blob->data, text, blob->size);
	feed(blob, size);
}

static void blobs_belong_to_the_record_of_their_thread_and_time(void **state __maybe_unused)
{
	struct record record;

	begin();
	record = head(RECORD_RUNTIME, LIBRARY);
	feed_text(record, 3, "def");
	feed_text((struct record){ record.time, PID, .tid = PID + 1 }, 0, "other");
	feed_text(record, 0, "abc");
	feed(&record, sizeof(record));
	expect("fake.call {\"product\":\"Fake 1\",\"text\":\"abcdef\",\"calls\":2}\n");
	feed_text(head(RECORD_BLOB, LIBRARY), 0, "of a record that was lost");
	call(0);
	expect("fake.call {\"calls\":3}\n");
}

static void a_process_that_maps_no_runtime_dies_unseen(void **state __maybe_unused)
{
	FEED(struct process_record, .head = head(RECORD_PROCESS, 0));
	FEED(struct ending_record, head(RECORD_FAULT, 0), .cause = ENDING_FATAL_FAULT,
	     .signal = SIGSEGV);
	FEED(struct exit_record, head(RECORD_EXIT, 0), .status = SIGSEGV);
	expect("");
}

static void fault(enum ending_cause cause, uint64_t ip, int code)
{
	FEED(struct ending_record, head(RECORD_FAULT, 0), ip, 0x7f000000, 0x10, code, cause,
	     .signal = SIGSEGV);
}

static void a_fault_that_is_raised_again_keeps_its_address(void **state __maybe_unused)
{
	begin();
	fault(ENDING_HANDLED_FAULT, 0x1000, SEGV_MAPERR);
	fault(ENDING_FATAL_FAULT, 0x1000, SI_TKILL);
	expect("");
	FEED(struct exit_record, head(RECORD_EXIT, 0), .status = SIGSEGV);
	expect("process.crash {\"signal\":11,\"code\":\"SEGV_MAPERR\",\"address\":\"0x10\"}\n"
	       "process.exit {\"signal\":11}\n");
}

static void a_fault_elsewhere_is_another_fault(void **state __maybe_unused)
{
	begin();
	fault(ENDING_HANDLED_FAULT, 0x1000, SEGV_MAPERR);
	fault(ENDING_FATAL_FAULT, 0x2000, SI_TKILL);
	FEED(struct exit_record, head(RECORD_EXIT, 0), .status = SIGSEGV);
	expect("process.crash {\"signal\":11,\"code\":\"SI_TKILL\"}\nprocess.exit {\"signal\":11}\n");
}

static void a_signal_that_came_after_the_crash_is_no_cause(void **state __maybe_unused)
{
	struct exit_record exit = { .status = SIGSEGV, .is_oom_victim = true };

	begin();
	fault(ENDING_FATAL_FAULT, 0x1000, SEGV_MAPERR);
	exit.sender = (struct sender){ ++clock_now, 9, .kind = SENDER_ANCESTOR, .signal = SIGTERM,
				       .comm = "mpirun" };
	exit.head = head(RECORD_EXIT, 0);
	feed(&exit, sizeof(exit));
	assert_non_null(strstr(buf_string(&written), "process.exit {\"signal\":11}\n"));
}

static void a_launcher_passes_on_what_it_is_told(void **state __maybe_unused)
{
	begin();
	FEED(struct exit_record, head(RECORD_EXIT, 0), SIGKILL,
	     .sender = { 2, 9, .kind = SENDER_ANCESTOR, .signal = SIGKILL,
			 .comm = "hydra_pmi_proxy" },
	     .launcher_senders[1] = { 1, 5, .kind = SENDER_ANCESTOR, .signal = SIGTERM,
				      .comm = "timeout", .target_comm = "mpiexec" });
	expect("process.exit {\"signal\":9,"
	       "\"sender\":{\"pid\":9,\"comm\":\"hydra_pmi_proxy\",\"role\":\"launcher\",\"signal\":9,\"mono_ns\":2},"
	       "\"launcher_signal\":{\"signal\":15,\"mono_ns\":1,\"comm\":\"mpiexec\","
	       "\"sender\":{\"pid\":5,\"comm\":\"timeout\",\"role\":\"ancestor\"}}}\n");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_record_needs_a_plan_only_if_a_probe_made_it),
		TEST(blobs_belong_to_the_record_of_their_thread_and_time),
		TEST(a_process_that_maps_no_runtime_dies_unseen),
		TEST(a_fault_that_is_raised_again_keeps_its_address),
		TEST(a_fault_elsewhere_is_another_fault),
		TEST(a_signal_that_came_after_the_crash_is_no_cause),
		TEST(a_launcher_passes_on_what_it_is_told),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
