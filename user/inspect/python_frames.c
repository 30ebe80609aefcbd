// SPDX-License-Identifier: BSD-2-Clause
#include "inspect/python_frames.h"

#include "python_records.h"

/* Python 3.10's line table has this change of line for code that belongs to none. */
#define NO_LINE_310 (-128)

/* From 3.11, an entry of the table starts with this bit, a form, and its length less one. */
#define ENTRY_START 0x80
enum entry_form {
	FORM_ONE_LINE = 10, /* this and the next two move on by 0, 1 or 2 lines */
	FORM_NO_COLUMNS = 13,
	FORM_LONG,
	FORM_NO_LINE,
};

struct copied_frame {
	struct python_frame head;
	const uint8_t *parts[PYTHON_PARTS];
};

void python_put_string(struct buf *to, const void *characters, size_t size, unsigned int width)
{
	static const uint8_t first_bytes[] = { 0x00, 0xc0, 0xe0, 0xf0 };

	for (size_t at = 0; width && width <= sizeof(uint32_t) && at + width <= size; at += width) {
		uint32_t code = 0;
		int more;

		memcpy(&code, (const char *)characters + at, width);
		more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
		/* That is how Python keeps a byte of a file's name that is not UTF-8. */
		if (code >= 0xdc80 && code <= 0xdcff)
			more = 0;
		buf_putc(to, (char)(first_bytes[more] | code >> 6 * more ?: '?'));
		while (more--)
			buf_putc(to, (char)(0x80 | (code >> 6 * more & 0x3f)));
	}
}

/* Pairs of how many bytes of code, and then how many lines, lie before the next line. */
static int64_t line_in_39(const struct python_frame *frame, const uint8_t *at, const uint8_t *end)
{
	int64_t line = frame->first_line, position = 0;

	for (; end - at >= 2; at += 2) {
		position += at[0];
		if (position > frame->position)
			return line;
		line += (int8_t)at[1];
	}
	return frame->has_all_lines ? line : 0;
}

/* Pairs of how many bytes of code there are, and how far their line is from the last. */
static int64_t line_in_310(const struct python_frame *frame, const uint8_t *at, const uint8_t *end)
{
	int64_t line = frame->first_line, position = 0;

	for (; end - at >= 2; at += 2) {
		bool has_line = (int8_t)at[1] != NO_LINE_310;

		line += has_line ? (int8_t)at[1] : 0;
		position += at[0];
		if (position > frame->position)
			return has_line ? line : 0;
	}
	return 0;
}

/* Six bits a byte, lowest first, with the sign in the lowest of all. */
static bool take_signed(const uint8_t *at, const uint8_t *end, int64_t *number)
{
	int64_t bits = 0;

	for (int shift = 0; at < end && shift < 36; shift += 6) {
		bits |= (int64_t)(*at & 0x3f) << shift;
		if (!(*at++ & 0x40)) {
			*number = bits & 1 ? -(bits >> 1) : bits >> 1;
			return true;
		}
	}
	return false;
}

static int64_t line_in_311(const struct python_frame *frame, const uint8_t *at, const uint8_t *end)
{
	int64_t line = frame->first_line, position = 0;

	for (; at < end; at++) {
		int form = *at >> 3 & 15;
		int64_t change = form > FORM_ONE_LINE ? form - FORM_ONE_LINE : 0;

		if (!(*at & ENTRY_START))
			continue;
		if ((form == FORM_NO_COLUMNS || form == FORM_LONG) &&
		    !take_signed(at + 1, end, &change))
			return 0;
		line += form == FORM_NO_LINE ? 0 : change;
		position += 2L * ((*at & 7) + 1);
		if (position > frame->position)
			return form == FORM_NO_LINE ? 0 : line;
	}
	return 0;
}

static int64_t line_of(const struct copied_frame *frame)
{
	const struct python_frame *head = &frame->head;
	const uint8_t *table = frame->parts[PYTHON_LINES], *end = table + head->sizes[PYTHON_LINES];

	if (head->line > 0)
		return head->line;
	if (head->position < 0)
		return head->first_line;
	if (head->minor < 10)
		return line_in_39(head, table, end);
	return head->minor == 10 ? line_in_310(head, table, end) : line_in_311(head, table, end);
}

/* Returns false unless the frame is there whole. */
static bool take_frame(const uint8_t **at, const uint8_t *end, struct copied_frame *frame)
{
	if (end - *at < (ssize_t)sizeof(frame->head))
		return false;
	memcpy(&frame->head, *at, sizeof(frame->head));
	*at += sizeof(frame->head);
	for (int part = 0; part < PYTHON_PARTS; part++) {
		if (end - *at < frame->head.sizes[part])
			return false;
		frame->parts[part] = *at;
		*at += frame->head.sizes[part];
	}
	return true;
}

/* From 3.13, a frame of the interpreter's own lies below __init__. Tracebacks leave it out. */
static bool is_trampoline(const struct copied_frame *frame)
{
	static const char file[] = "__init__";

	return frame->head.sizes[PYTHON_FILE] == strlen(file) &&
	       !memcmp(frame->parts[PYTHON_FILE], file, strlen(file));
}

static void put_place(struct buf *answer, const struct copied_frame *frame, bool is_outermost)
{
	int64_t line = line_of(frame);
	struct python_place place = {
		.c_stack = frame->head.c_stack,
		.line = line > 0 && line <= INT32_MAX ? (int32_t)line : 0,
		.is_entry = frame->head.is_entry,
		.is_outermost = is_outermost,
		.is_raised = frame->head.is_traceback,
	};

	buf_put(answer, &place, sizeof(place));
	for (int part = PYTHON_NAME; part <= PYTHON_FILE; part++) {
		python_put_string(answer, frame->parts[part], frame->head.sizes[part],
				  frame->head.widths[part]);
		buf_putc(answer, '\0');
	}
}

int inspect_python_frames(const struct inspect_input *input)
{
	const uint8_t *at = input->data, *end = at + input->size;
	struct copied_frame frames[PYTHON_DEPTH_MAX];
	size_t count = 0;

	while (count < ARRAY_SIZE(frames) && take_frame(&at, end, &frames[count]))
		count += !is_trampoline(&frames[count]);
	if (count && frames->head.is_traceback) {
		/* Without its end, an outer frame would pass for the place of the exception. */
		for (size_t i = frames[count - 1].head.is_last ? count : 0; i--;)
			put_place(input->answer, &frames[i], !i && !frames->head.follows_gap);
		return 0;
	}
	for (size_t i = 0; i < count; i++)
		put_place(input->answer, &frames[i], frames[i].head.is_last);
	return 0;
}
