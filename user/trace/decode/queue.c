// SPDX-License-Identifier: BSD-2-Clause
#include "trace/decode/queue.h"

#include <pthread.h>
#include <utlist.h>

struct parcel *parcel_new(parcel_fn *handle, size_t size)
{
	struct parcel *parcel = xresize(NULL, 1, sizeof(*parcel) + size);

	*parcel = (struct parcel){ .handle = handle, .size = size };
	return parcel;
}

void queue_put(struct queue *queue, struct parcel *parcel)
{
	queue->bytes += sizeof(*parcel) + parcel->size;
	pthread_mutex_lock(&queue->lock);
	DL_APPEND(queue->parcels, parcel);
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->filled);
}

struct parcel *queue_take(struct queue *queue, bool wait)
{
	struct parcel *parcel;

	pthread_mutex_lock(&queue->lock);
	while (!queue->parcels && wait)
		pthread_cond_wait(&queue->filled, &queue->lock);
	parcel = queue->parcels;
	if (parcel) {
		DL_DELETE(queue->parcels, parcel);
		queue->bytes -= sizeof(*parcel) + parcel->size;
	}
	pthread_mutex_unlock(&queue->lock);
	queue->taken_at = now_ns();
	return parcel;
}
