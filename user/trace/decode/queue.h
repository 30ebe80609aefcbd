/* SPDX-License-Identifier: BSD-2-Clause */
/* Carries work to the decoder in order, so that the ring is emptied whatever that is doing. */
#pragma once

#include "base/base.h"

struct decoder;
struct parcel;

typedef void parcel_fn(struct decoder *decoder, struct parcel *parcel);

struct parcel {
	parcel_fn *handle; /* NULL ends the decoder */
	struct parcel *prev, *next;
	size_t size;
	uint64_t data[];
};

struct queue {
	pthread_mutex_t lock;
	pthread_cond_t filled;
	struct parcel *parcels;
	_Atomic size_t bytes; /* that are waiting */
	_Atomic uint64_t taken_at; /* when the decoder last came for a parcel */
};

#define QUEUE_INITIALIZER                                                             \
	{                                                                             \
		.lock = PTHREAD_MUTEX_INITIALIZER, .filled = PTHREAD_COND_INITIALIZER \
	}

/* With room for @size bytes. It is freed after it has been handled. */
struct parcel *parcel_new(parcel_fn *handle, size_t size);
void queue_put(struct queue *queue, struct parcel *parcel);
/* Without @wait, returns NULL if there is none. */
struct parcel *queue_take(struct queue *queue, bool wait);
