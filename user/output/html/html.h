/* SPDX-License-Identifier: BSD-2-Clause */
/* Renders a report as one web page, which has its values, its style and its script inside. */
#pragma once

#include "base/text.h"
#include "event/event.h"

/* @report must have a journal. It gains the sentences that the page takes from the text. */
void report_put_html(struct buf *out, struct value *report);
