// SPDX-License-Identifier: BSD-2-Clause
#include "trace/drain.h"

#include <bpf/libbpf.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "event/loss.h"
#include "trace/kernel/kernel.h"
#include "trace/process/sideband.h"
#include "trace/process/targets.h"

#define PARCEL_SIZE (256 * KIB)
#define RECORD_SIZE_MAX (64 * KIB)
/* While the decoder keeps up, the queue stays this short: fresh memory costs more than decoding. */
#define QUEUE_SIZE_SHORT (3 * MIB)
#define STALL_TIME (10 * NS_PER_MS)
/* Enough for the decoder to spend some seconds on a large binary while calls pour in. */
#define QUEUE_SIZE_MAX (256 * MIB)
#define TICK_INTERVAL (200 * NS_PER_MS)
/* Long enough after the last record for whatever the runtimes hold back to have been written. */
#define DOZE_AFTER (3 * NS_PER_S)
#define TICK_INTERVAL_DOZING NS_PER_S

static struct decoder *decoder;
static struct ring_buffer *ring;
static struct parcel *parcel;
static uint64_t drained_until, busy_at, ticked_at;
static unsigned int dozing_ticks;
/* The ring's first two pages, which start with the consumer's and the producer's positions. */
static const volatile uint64_t *positions[2];

static void note_activity(void)
{
	busy_at = now_ns();
	if (dozing_ticks)
		kernel_set_dozing(false);
	dozing_ticks = 0;
}

static int take_record(void *context __maybe_unused, void *data, size_t size)
{
	const struct blob_record *record = data;
	uint64_t *slot;

	if (!parcel) {
		note_activity();
		parcel = parcel_new(decoder_handle_records, PARCEL_SIZE + RECORD_SIZE_MAX);
		parcel->size = 0;
	}
	if (record->head.kind == RECORD_BLOB)
		size = sizeof(*record) + record->size;
	slot = parcel->data + parcel->size / sizeof(*slot);
	*slot = size;
	memcpy(slot + 1, data, size);
	parcel->size += sizeof(*slot) + roundup(size, sizeof(*slot));
	drained_until = MAX(drained_until, record->head.time);
	return parcel->size < PARCEL_SIZE ? 0 : -EAGAIN;
}

int drain_open(struct decoder *consumer, int epoll)
{
	/* Edge-triggered, or we would wake for each record that chose not to wake us. */
	struct epoll_event readable = { .events = EPOLLIN | EPOLLET };

	decoder = consumer;
	ring = ring_buffer__new(kernel_map("ring"), take_record, NULL, NULL);
	for (int i = 0; i < 2; i++)
		positions[i] = mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, kernel_map("ring"),
				    (off_t)i * getpagesize());
	if (ring && positions[0] != MAP_FAILED && positions[1] != MAP_FAILED &&
	    !epoll_ctl(epoll, EPOLL_CTL_ADD, kernel_map("ring"), &readable))
		return 0;
	log_error("cannot map the ring buffer: %m (lower --buffer-size)");
	return -ENOMEM;
}

static bool queue_has_room(uint64_t now)
{
	bool is_stalled = now > decoder->queue.taken_at + STALL_TIME;
	bool is_filling = *positions[1] - *positions[0] > kernel_settings()->ring_size / 4;

	return decoder->queue.bytes <
	       (is_stalled || is_filling ? QUEUE_SIZE_MAX : QUEUE_SIZE_SHORT);
}

bool drain_records(void)
{
	uint64_t start = now_ns(), end = *positions[1];
	/* A thread that is preempted while it writes a record holds up all those behind it. */
	bool is_empty =
		queue_has_room(start) && ring_buffer__consume(ring) >= 0 && *positions[0] >= end;

	/* The mappings that these records refer to must be known before they are decoded. */
	sideband_read();
	if (parcel)
		decoder_put(decoder, xresize(parcel, 1, sizeof(*parcel) + parcel->size));
	else if (!is_empty)
		usleep(500);
	parcel = NULL;
	if (is_empty)
		drained_until = MAX(drained_until, start);
	return is_empty;
}

static void admit_skipped(void)
{
	static uint64_t admitted;
	uint64_t skipped = kernel_count_skipped();

	if (skipped <= admitted)
		return;
	loss_admit(
		"process", 0,
		"the kernel hid %ju exits, execs or signals on this node from us, so a process or its end may be missing",
		(uintmax_t)(skipped - admitted));
	admitted = skipped;
}

void drain_tick(void)
{
	static uint64_t lost_notices;
	struct tick tick = { .time = drained_until, .lost_notices = sideband_lost() };

	if (tick.lost_notices != lost_notices)
		targets_reread();
	lost_notices = tick.lost_notices;
	admit_skipped();
	kernel_read_losses(tick.losses);
	decoder_post_tick(decoder, &tick);
	ticked_at = now_ns();
	if (ticked_at > busy_at + DOZE_AFTER && !dozing_ticks++)
		kernel_set_dozing(true);
}

uint64_t drain_next_tick(void)
{
	/* One more short wait, for a record that came just before the probes knew. */
	return ticked_at + (dozing_ticks > 1 ? TICK_INTERVAL_DOZING : TICK_INTERVAL);
}

void drain_close(void)
{
	ring_buffer__free(ring);
}
